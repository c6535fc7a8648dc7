//! What the verdict on a user's data needs to know of the experiment, such as how to fit each of its projections.

use std::path::Path;

use subspan_core::Mean;
use subspan_data::{DataOptions, SPLITS_TABLE};
use subspan_results::Outline;
use toml::{Table, Value};

use super::Point;
use crate::experiment::{Experiment, ProjectionSpec};
use crate::verdict::{Candidate, Question, Settings};
use crate::{Registry, USUAL_TOLERANCE};

/// Whether a projection is the built-in `optimal` on the training inputs with the full mean kept, which is PCA.
pub(crate) fn repeats_pca(kind: &str, options: &Table, mean: Mean) -> bool {
    kind == "optimal" && options.get("inputs").and_then(Value::as_str) == Some("train") && mean == Mean::Full
}

pub(crate) fn repeat_notice(label: &str) -> String {
    format!("with mean = \"full\", {label} is exactly PCA; build `optimal` on reference inputs to do better")
}

/// What the verdict needs to know. `None` unless the experiment, with its defaults `filled` in, is of one problem from
/// a user's data.
pub(super) fn question(
    filled: &Experiment,
    folder: &Path,
    points: &[Point],
    outline: &Outline,
    registry: &Registry,
) -> Option<Question> {
    let ([point], None) = (points, outline.zipped_k()) else { return None };
    if !filled.data.is_files() && filled.problem.is_none() {
        return None;
    }
    let (sizes, folds) = (point.supplier.sizes(), point.supplier.folds());
    let rows = folds.map(|(pool, _)| pool.count());
    let block = filled.problem.as_ref().map_or(1, |problem| problem.test().block());
    let has_pca = filled.projection.iter().any(|spec| spec.kind == "pca");
    let is_needless = |spec: &ProjectionSpec| has_pca && repeats_pca(&spec.kind, &spec.options, point.model.mean);
    let candidates = filled
        .projection
        .iter()
        .zip(&outline.projections)
        .filter(|(spec, info)| !info.is_yardstick() && !is_needless(spec));
    let candidate = |(spec, info): (_, &subspan_results::ProjectionInfo)| Candidate {
        label: info.label.clone(),
        is_random: info.saw.random,
        request: request(spec, registry),
    };
    Some(Question {
        train_rows: rows.unwrap_or(sizes.n / block),
        test_rows: rows.unwrap_or(sizes.m / block),
        is_network: point.supplier.is_network(),
        features: sizes.d,
        folds: folds.map(|(_, folds)| folds),
        tolerance: filled.tolerance.unwrap_or(USUAL_TOLERANCE),
        settings: shared_settings(filled, folder).filter(|_| filled.problem.is_none()),
        candidates: candidates.map(candidate).collect(),
    })
}

fn shared_settings(filled: &Experiment, folder: &Path) -> Option<Settings> {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (usual, mut settings) = (Table::try_from(DataOptions::default()).ok()?, Settings::new());
    for (key, value) in filled.data.options.iter().filter(|(key, value)| usual.get(*key) != Some(value)) {
        // A random split served only the comparison, and the model may as well learn from those rows.
        if key == "split" && plain(value).trim().parse::<f64>().is_ok() {
            continue;
        } else if filled.root.tables.contains_key(&plain(value)) || filled.root.tables.contains_key(SPLITS_TABLE) {
            return None;
        }
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        settings.extend(values.iter().map(|value| (format!("data.{key}"), plain(value))));
    }
    let model = Table::try_from(filled.model).ok()?;
    let is_usual = |value: &Value| matches!(value.as_str(), Some("auto" | "projected"));
    settings.extend(
        model.iter().filter(|(_, value)| !is_usual(value)).map(|(key, value)| (format!("model.{key}"), plain(value))),
    );
    let usual = Experiment::new(filled.data.clone(), Vec::new());
    settings.extend((filled.seed != usual.seed).then(|| ("seed".into(), filled.seed.to_string())));
    settings.extend((filled.memory_gb != usual.memory_gb).then(|| ("memory_gb".into(), filled.memory_gb.to_string())));
    let is_here = folder.components().all(|part| part == std::path::Component::CurDir);
    settings
        .extend((!is_here).then(|| ("base_dir".into(), Value::from(folder.to_string_lossy().as_ref()).to_string())));
    Some(settings)
}

/// The name and the settings that give this projection to a command.
fn request(spec: &ProjectionSpec, registry: &Registry) -> Option<(String, Settings)> {
    let entry = registry.projections.find(&spec.kind).filter(|entry| entry.is_linked)?;
    let usual = entry.configure(Table::new()).ok();
    let mut changed = spec.options.clone();
    changed.retain(|key, value| usual.as_ref().is_none_or(|usual| usual.options.get(key) != Some(value)));
    let alias = registry.projections.aliases().find(|alias| alias.kind == spec.kind && alias.options == changed);
    let name = alias.map_or(&spec.kind, |alias| &alias.name);
    changed.retain(|_, _| alias.is_none());
    changed.extend((spec.stream() != spec.kind).then(|| ("stream".to_owned(), spec.stream().into())));
    let options = changed.iter().map(|(key, value)| (format!("projection.{name}.{key}"), value.to_string()));
    Some((name.clone(), entry.file.iter().map(|file| ("plugin".to_owned(), file.clone())).chain(options).collect()))
}

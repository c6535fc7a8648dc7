//! `fit`.

use std::path::Path;

use anyhow::Result;
use faer::MatRef;
use subspan_data::SavedModel;
use subspan_message::Voice;
use subspan_projection::host::Registry;
use subspan_report::{counted, format_number};
use subspan_runner::{Fitting, Planner, evidence_warnings};

use super::args::Fit;
use super::bad_input;
use super::console::{pass_on, say, warn};
use super::data_flags::check_kind;
use crate::library::Weights;

fn row_major(matrix: MatRef<'_, f64>) -> Vec<f64> {
    matrix.row_iter().flat_map(|row| row.iter().copied()).collect()
}

/// Only an earlier model, or an empty file, may be replaced.
fn check_out(out: &Path) -> Result<()> {
    if out.metadata().is_ok_and(|about| !about.is_file() || (about.len() > 0 && SavedModel::open(out).is_err())) {
        let out = out.display();
        return Err(bad_input(format!(
            "--out {out} exists, and is not a model that this version opens; remove it, or give a new file"
        )));
    }
    Ok(SavedModel::check_destination(out)?)
}

/// Whether `out` is the file `input`, or lies in that folder.
fn is_within(out: &Path, input: &Path) -> bool {
    let nearest = out.ancestors().find_map(|path| Path::new(".").join(path).canonicalize().ok());
    nearest.zip(input.canonicalize().ok()).is_some_and(|(out, input)| out.starts_with(input))
}

pub fn fit(args: &Fit, registry: &Registry) -> Result<()> {
    check_out(&args.out)?;
    check_kind(&args.projection, registry)?;
    let k = args.k;
    let document = args.problem.document(toml::toml! { k = k }, std::slice::from_ref(&args.projection), None)?;
    let Fitting { problem, basis, evidence, columns, preprocessing, notices, input_paths } =
        Planner::new(registry).fit(&document)?;
    if let Some(input) = input_paths.iter().find(|input| is_within(&args.out, input)) {
        return Err(bad_input(format!("--out would write over the input {}; give a new file", input.display())));
    }
    pass_on(&notices, Voice::Flags);
    args.problem.note_assumptions();
    evidence_warnings(&evidence).iter().for_each(|warning| warn(warning));

    let weights = Weights::new(&problem, basis.as_ref())?;
    let model = SavedModel {
        projection: args.projection.clone(),
        columns,
        preprocessing,
        k: basis.ncols(),
        basis: row_major(basis.as_ref()),
        posterior_mean: weights.coordinates,
        covariance_root: row_major(weights.root.as_ref()),
        weights: weights.mean,
        noise_sd: evidence.sds.noise(),
        prior_sd: evidence.sds.prior(),
    };
    model.save(&args.out)?;
    say(&format!(
        "{}: {} with k = {} of {}, fitted on {}; noise_sd = {}, prior_sd = {}",
        args.out.display(),
        model.projection,
        model.k,
        counted(basis.nrows(), "feature"),
        counted(problem.shape(model.k).train_rows(), "row"),
        format_number(model.noise_sd),
        format_number(model.prior_sd),
    ))
}

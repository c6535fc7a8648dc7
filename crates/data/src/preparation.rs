//! All that a model must remember of its training table, and how that is stored in the model file.

use std::collections::BTreeSet;
use std::io::{self, Seek, Write};

use subspan_formats::{ArchiveReader, ArchiveWriter, damaged};
use subspan_message::Result;

use crate::columns::{Category, Columns};
use crate::options::Preprocess;
use crate::preprocessing::Preprocessing;
use crate::suspicious::Spread;

const MODES: [(Preprocess, &str); 3] =
    [(Preprocess::Standardize, "standardize"), (Preprocess::Center, "center"), (Preprocess::None, "none")];

/// The name of an array that a model file has for each target, or for each cohort: the second's ends in `_2`, and so on.
pub fn numbered_array(name: &str, index: usize) -> String {
    if index == 0 { name.to_owned() } else { format!("{name}_{}", index + 1) }
}

/// How a table's rows become a model's inputs: which columns, and what is done to them.
#[derive(Clone, Debug, PartialEq)]
pub struct Preparation {
    /// The features and the target.
    pub columns: Columns,
    /// The preprocessing of each [cohort](crate::Cohort). They differ only in what their training rows showed.
    pub(crate) preprocessings: Vec<Preprocessing>,
    /// For each target, its cohort.
    cohorts: Vec<usize>,
    label_means: Vec<f64>,
}

impl Preparation {
    /// The preparation of targets that all have the same rows.
    pub(crate) fn new(columns: Columns, preprocessing: Preprocessing, label_means: Vec<f64>) -> Self {
        Self { columns, preprocessings: vec![preprocessing], cohorts: vec![0; label_means.len()], label_means }
    }

    /// The preparation of `width` unnamed features that are used as they are.
    pub fn as_given(width: usize) -> Self {
        let columns = Columns { source_width: width, feature_positions: (0..width).collect(), ..Columns::default() };
        Self::new(columns, Preprocessing::identity(width), vec![0.0])
    }

    /// The preparation of a whole table with these `columns`, from the preparation and the `targets` of each of its
    /// cohorts.
    pub fn joined(columns: Columns, parts: Vec<Preparation>, targets: &[Vec<usize>]) -> Self {
        let count = targets.iter().map(Vec::len).sum();
        let mut all =
            Self { columns, preprocessings: Vec::new(), cohorts: vec![0; count], label_means: vec![0.0; count] };
        for (cohort, (part, targets)) in parts.into_iter().zip(targets).enumerate() {
            for (&target, mean) in targets.iter().zip(part.label_means) {
                (all.cohorts[target], all.label_means[target]) = (cohort, mean);
            }
            all.preprocessings.extend(part.preprocessings);
        }
        all
    }

    /// Whether features and labels are centred on their training means.
    pub fn is_centred(&self) -> bool {
        self.preprocessings[0].is_centred()
    }

    /// Whether a missing feature is filled with its training mean.
    pub fn fills_missing(&self) -> bool {
        self.preprocessings[0].fills_missing
    }

    /// What was subtracted from each target's labels: their training mean, or 0 without centring.
    pub fn label_means(&self) -> &[f64] {
        &self.label_means
    }

    /// The index of a target's cohort.
    pub fn cohort_of(&self, target: usize) -> usize {
        self.cohorts[target]
    }

    /// The targets of each cohort.
    pub fn cohorts(&self) -> Vec<Vec<usize>> {
        let mut targets = vec![Vec::new(); self.preprocessings.len()];
        self.cohorts.iter().enumerate().for_each(|(target, &cohort)| targets[cohort].push(target));
        targets
    }

    /// The preparation for a model of one target alone.
    #[must_use]
    pub fn of_target(&self, target: usize) -> Self {
        let preprocessing = self.preprocessings[self.cohorts[target]].clone();
        Self::new(self.columns.of_targets(&[target]), preprocessing, vec![self.label_means[target]])
    }

    /// For each of a target's d features, what is subtracted from it and what it is then divided by.
    pub fn centres_and_scales(&self, target: usize) -> impl Iterator<Item = (f64, f64)> + '_ {
        let Preprocessing { origin, offset, scale, .. } = &self.preprocessings[self.cohorts[target]];
        let centres =
            origin.iter().zip(offset).map(|(origin, offset)| if self.is_centred() { origin + offset } else { 0.0 });
        centres.zip(scale.iter().copied())
    }

    /// Adds the preparation's arrays to a model file.
    pub fn write<W: Write + Seek>(&self, archive: &mut ArchiveWriter<W>) -> io::Result<()> {
        let (columns, preprocessing) = (&self.columns, &self.preprocessings[0]);
        let d = columns.encoded_width();
        let mode = MODES.iter().find(|(mode, _)| *mode == preprocessing.mode).map_or("", |(_, name)| name);
        let is_named = columns.feature_names.is_some() || columns.has_categories();
        archive.texts("feature_names", &if is_named { columns.encoded_names() } else { Vec::new() })?;
        if columns.has_categories() {
            let mut counts = vec![0; columns.width()];
            columns.categories.iter().for_each(|category| counts[category.column] = category.levels.len());
            archive.texts("column_names", columns.feature_names().unwrap_or_default())?;
            archive.integers("level_counts", &counts)?;
            let open = columns.categories.iter().filter(|category| category.expects_new_levels);
            archive.integers("expects_new_levels", &Vec::from_iter(open.map(|category| category.column)))?;
            archive.texts(
                "levels",
                &Vec::from_iter(columns.categories.iter().flat_map(|category| category.levels.clone())),
            )?;
        }
        archive.texts("target_names", &columns.target_names)?;
        archive.integer("source_width", columns.source_width)?;
        archive.integers("feature_positions", &columns.sources().1)?;
        archive.integers("target_positions", &columns.target_positions)?;
        if let Some(first) = columns.first_index {
            archive.integer("first_index", first)?;
        }
        archive.text("preprocess", mode)?;
        archive.integer("fills_missing", preprocessing.fills_missing.into())?;
        archive.texts("missing_values", &preprocessing.missing_values)?;
        archive.integers("cohorts", &self.cohorts)?;
        for (cohort, preprocessing) in self.preprocessings.iter().enumerate() {
            let mut write = |name: &str, values: &[f64]| archive.floats(&numbered_array(name, cohort), &[d], values);
            write("feature_origin", &preprocessing.origin)?;
            write("feature_offset", &preprocessing.offset)?;
            write("feature_scale", &preprocessing.scale)?;
            if let Some(Spread { mean, sd }) = &preprocessing.extra_spread {
                write("feature_mean", mean)?;
                write("feature_sd", sd)?;
            }
        }
        archive.floats("label_mean", &[self.label_means.len()], &self.label_means)
    }

    /// Reads a preparation from the model `file`, for `d` features and so many `targets`, and checks it.
    pub fn read(archive: &mut ArchiveReader, d: usize, targets: usize, file: &str) -> Result<Self> {
        let mode = archive.text("preprocess")?;
        let Some(&(mode, _)) = MODES.iter().find(|(_, name)| *name == mode) else {
            return Err(damaged(file, "preprocess is not standardize, center or none"));
        };
        let has_categories = archive.has("level_counts");
        let mut feature_positions = archive.integers("feature_positions")?;
        if has_categories {
            feature_positions.dedup();
        }
        let columns = Columns {
            categories: if has_categories {
                read_categories(archive, feature_positions.len(), file)?
            } else {
                Vec::new()
            },
            feature_names: Some(archive.texts(if has_categories { "column_names" } else { "feature_names" })?)
                .filter(|names| !names.is_empty()),
            target_names: archive.texts("target_names")?,
            source_width: archive.integer("source_width")?,
            feature_positions,
            target_positions: archive.integers("target_positions")?,
            first_index: archive.has("first_index").then(|| archive.integer("first_index")).transpose()?,
        };
        let (fills_missing, missing_values) =
            (archive.integer("fills_missing")? != 0, archive.texts("missing_values")?);
        // Before format 4, all the targets had the same rows.
        let cohorts = if archive.has("cohorts") { archive.integers("cohorts")? } else { vec![0; targets] };
        let count = BTreeSet::from_iter(&cohorts).len();
        if cohorts.len() != targets || cohorts.iter().any(|&cohort| cohort >= count) {
            return Err(damaged(file, "cohorts does not fit its targets"));
        }
        let read = |cohort: usize| {
            let has_spread = archive.has(&numbered_array("feature_sd", cohort));
            let mut read = |name: &str| archive.floats(&numbered_array(name, cohort), &[d]);
            Ok(Preprocessing {
                mode,
                fills_missing,
                missing_values: missing_values.clone(),
                origin: read("feature_origin")?,
                offset: read("feature_offset")?,
                scale: read("feature_scale")?,
                extra_spread: match has_spread {
                    true => Some(Spread { mean: read("feature_mean")?, sd: read("feature_sd")? }),
                    false => None,
                },
            })
        };
        let preprocessings = (0..count).map(read).collect::<Result<_>>()?;
        let preparation =
            Self { columns, preprocessings, cohorts, label_means: archive.floats("label_mean", &[targets])? };
        preparation.flaw(d).map_or(Ok(preparation), |flaw| Err(damaged(file, flaw)))
    }

    fn flaw(&self, d: usize) -> Option<&'static str> {
        let Self { columns, preprocessings, label_means, .. } = self;
        let centres = preprocessings.iter().flat_map(|cohort| cohort.origin.iter().chain(&cohort.offset));
        let mut positions: Vec<_> = columns.feature_positions.iter().chain(&columns.target_positions).collect();
        positions.sort_unstable();
        let fits = positions.is_sorted_by(|a, b| a < b) && positions.iter().all(|&&at| at < columns.source_width);
        if !centres.chain(label_means).all(|value| value.is_finite()) {
            Some("feature_origin, feature_offset and label_mean are not all finite")
        } else if !preprocessings.iter().flat_map(|cohort| &cohort.scale).all(|&scale| scale > 0.0 && scale.is_finite())
        {
            Some("feature_scale is not all positive and finite")
        } else if columns.first_index.is_some_and(|first| first > 1 || columns.feature_positions.contains(&0)) {
            Some("first_index does not fit its columns")
        } else if !fits
            || [columns.target_names.len(), columns.target_positions.len()]
                .iter()
                .any(|&count| count > 0 && count != label_means.len())
            || columns.encoded_width() != d
            || columns.feature_names().is_some_and(|names| names.len() != columns.width())
        {
            Some("its columns' names and positions do not agree")
        } else {
            None
        }
    }
}

fn read_categories(archive: &mut ArchiveReader, columns: usize, file: &str) -> Result<Vec<Category>> {
    let (counts, levels) = (archive.integers("level_counts")?, archive.texts("levels")?);
    let total = counts.iter().try_fold(0_usize, |total, &count| total.checked_add(count));
    if counts.len() != columns || total != Some(levels.len()) {
        return Err(damaged(file, "level_counts does not fit its columns and its levels"));
    }
    let mut levels = levels.into_iter();
    let open = if archive.has("expects_new_levels") { archive.integers("expects_new_levels")? } else { Vec::new() };
    let category = |(column, count)| Category {
        column,
        levels: levels.by_ref().take(count).collect(),
        expects_new_levels: open.contains(&column),
    };
    Ok(counts.into_iter().enumerate().filter(|(_, count)| *count > 0).map(category).collect())
}

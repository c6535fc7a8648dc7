//! All that a model must remember of its training table, and how that is stored in the model file.

use std::io::{self, Seek, Write};

use subspan_formats::{ArchiveReader, ArchiveWriter, damaged};
use subspan_message::Result;

use crate::columns::{Category, Columns};
use crate::options::Preprocess;
use crate::preprocessing::Preprocessing;
use crate::suspicious::Spread;

const MODES: [(Preprocess, &str); 3] =
    [(Preprocess::Standardize, "standardize"), (Preprocess::Center, "center"), (Preprocess::None, "none")];

/// How a table's rows become a model's inputs: which columns, and what is done to them.
#[derive(Clone, Debug, PartialEq)]
pub struct Preparation {
    /// The features and the target.
    pub columns: Columns,
    pub(crate) preprocessing: Preprocessing,
}

impl Preparation {
    /// For `width` unnamed features that are used as they are.
    pub fn as_given(width: usize) -> Self {
        let columns = Columns { source_width: width, feature_positions: (0..width).collect(), ..Columns::default() };
        Self { columns, preprocessing: Preprocessing::identity(width) }
    }

    /// Whether features and labels are centred on their training means.
    pub fn is_centred(&self) -> bool {
        self.preprocessing.is_centred()
    }

    /// Whether a missing feature is filled with its training mean.
    pub fn fills_missing(&self) -> bool {
        self.preprocessing.fills_missing
    }

    /// What was subtracted from each target's labels: their training mean, or 0 without centring.
    pub fn label_means(&self) -> &[f64] {
        &self.preprocessing.label_means
    }

    /// The same, for a model of one of its targets.
    #[must_use]
    pub fn of_target(&self, target: usize) -> Self {
        let mut own = self.clone();
        own.columns.target_names = Vec::from_iter(self.columns.target_names.get(target).cloned());
        own.columns.target_positions = Vec::from_iter(self.columns.target_positions.get(target).copied());
        own.preprocessing.label_means = vec![self.label_means()[target]];
        own
    }

    /// For each of the d features, what is subtracted from it and what it is then divided by.
    pub fn centres_and_scales(&self) -> impl Iterator<Item = (f64, f64)> + '_ {
        let Preprocessing { origin, offset, scale, .. } = &self.preprocessing;
        let centres =
            origin.iter().zip(offset).map(|(origin, offset)| if self.is_centred() { origin + offset } else { 0.0 });
        centres.zip(scale.iter().copied())
    }

    /// Adds its arrays to a model file.
    pub fn write<W: Write + Seek>(&self, archive: &mut ArchiveWriter<W>) -> io::Result<()> {
        let Self { columns, preprocessing } = self;
        let d = columns.encoded_width();
        let mode = MODES.iter().find(|(mode, _)| *mode == preprocessing.mode).map_or("", |(_, name)| name);
        let is_named = columns.feature_names.is_some() || columns.has_categories();
        archive.texts("feature_names", &if is_named { columns.encoded_names() } else { Vec::new() })?;
        if columns.has_categories() {
            let mut counts = vec![0; columns.width()];
            columns.categories.iter().for_each(|category| counts[category.column] = category.levels.len());
            archive.texts("column_names", columns.feature_names().unwrap_or_default())?;
            archive.integers("level_counts", &counts)?;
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
        archive.floats("feature_origin", &[d], &preprocessing.origin)?;
        archive.floats("feature_offset", &[d], &preprocessing.offset)?;
        archive.floats("feature_scale", &[d], &preprocessing.scale)?;
        if let Some(Spread { mean, sd }) = &preprocessing.extra_spread {
            archive.floats("feature_mean", &[d], mean)?;
            archive.floats("feature_sd", &[d], sd)?;
        }
        archive.floats("label_mean", &[preprocessing.label_means.len()], &preprocessing.label_means)
    }

    /// Reads them back from `file`, for `d` features and so many `targets`, and checks them.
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
        let preprocessing = Preprocessing {
            mode,
            fills_missing: archive.integer("fills_missing")? != 0,
            missing_values: archive.texts("missing_values")?,
            origin: archive.floats("feature_origin", &[d])?,
            offset: archive.floats("feature_offset", &[d])?,
            scale: archive.floats("feature_scale", &[d])?,
            label_means: archive.floats("label_mean", &[targets])?,
            extra_spread: match archive.has("feature_sd") {
                true => Some(Spread {
                    mean: archive.floats("feature_mean", &[d])?,
                    sd: archive.floats("feature_sd", &[d])?,
                }),
                false => None,
            },
        };
        let preparation = Self { columns, preprocessing };
        preparation.flaw(d).map_or(Ok(preparation), |flaw| Err(damaged(file, flaw)))
    }

    fn flaw(&self, d: usize) -> Option<&'static str> {
        let Self { columns, preprocessing: Preprocessing { origin, offset, scale, label_means, .. } } = self;
        let mut positions: Vec<_> = columns.feature_positions.iter().chain(&columns.target_positions).collect();
        positions.sort_unstable();
        let fits = positions.is_sorted_by(|a, b| a < b) && positions.iter().all(|&&at| at < columns.source_width);
        if !origin.iter().chain(offset).chain(label_means).all(|value| value.is_finite()) {
            Some("feature_origin, feature_offset and label_mean are not all finite")
        } else if !scale.iter().all(|&scale| scale > 0.0 && scale.is_finite()) {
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
    let category = |(column, count)| Category { column, levels: levels.by_ref().take(count).collect() };
    Ok(counts.into_iter().enumerate().filter(|(_, count)| *count > 0).map(category).collect())
}

//! From options to preprocessed training and test rows.

use std::path::Path;
use std::sync::Arc;

use crate::request::{Request, Scanned};
use crate::rows::{Sink, Store, Tallies};
use crate::scan::deal_fraction;
use crate::split::Split;
use crate::{Checksum, Columns, DataOptions, Error, Missing, Preprocessing, Result, Rows};

/// Data that passed every check.
#[derive(Debug)]
pub struct Loaded {
    /// The training rows, which have labels.
    pub train: Arc<Rows>,
    /// The test rows; `None` without `test`, `split` or `test_rows`.
    pub test: Option<Arc<Rows>>,
    /// What was done to both, computed from the training rows alone.
    pub preprocessing: Preprocessing,
    /// The features and the target.
    pub columns: Columns,
    /// What was detected or left out, for standard error.
    pub notices: Vec<String>,
    /// Each file that was read, once.
    pub files: Vec<Checksum>,
}

/// Reads and checks everything once, so that bad input is refused before any work.
///
/// Relative paths start from `base`. `uniform` yields draws in [0, 1), and is used only for a fractional split.
pub fn load(options: &DataOptions, base: &Path, uniform: &mut dyn FnMut() -> f64) -> Result<Loaded> {
    let request = Request::new(options, base)?;
    let mut notices = Vec::new();
    let (scanned, files) = rayon::join(|| request.scan(&mut notices), || request.checksums());
    let Scanned { columns, train_file, test_file, mut train, mut test } =
        scanned.map_err(|error| error.after(&notices))?;
    if let Some(Split::Fraction(fraction)) = request.split {
        let (pool, _) =
            std::mem::replace(&mut train, Sink::new(columns.width(), request.needs_means())).finish(&train_file)?;
        deal_fraction(&pool, fraction, uniform, &mut train, &mut test)?;
    }
    let has_test = options.test.is_some() || options.split.is_some() || options.test_rows.is_some();
    if train.rows == 0 {
        return Err(request.nothing_left(&train_file, "train"));
    }
    if has_test && test.rows == 0 {
        return Err(request.nothing_left(&test_file, "test"));
    }

    let (train, tallies) = train.finish(&train_file)?;
    let (mut preprocessing, label_centre) = fit(options, tallies, &train, &columns, &mut notices)?;
    preprocessing.missing_values = options.read_options().missing_spellings();
    let rows = |store| Arc::new(Rows { store, preprocessing: preprocessing.clone(), label_centre });
    let (train, test) = (rows(train), if has_test { Some(rows(test.finish(&test_file)?.0)) } else { None });
    // A file that serves twice is described once.
    let mut seen = std::collections::HashSet::new();
    notices.retain(|notice| seen.insert(notice.clone()));
    Ok(Loaded { train, test, preprocessing, columns, notices, files: files? })
}

/// The preprocessing, and the origin and offset that centre the labels.
fn fit(
    options: &DataOptions,
    tallies: Option<Tallies>,
    train: &Store,
    columns: &Columns,
    notices: &mut Vec<String>,
) -> Result<(Preprocessing, (f64, f64))> {
    let Some(Tallies { features, labels }) = tallies else {
        return Ok((Preprocessing::identity(columns.width()), (0.0, 0.0)));
    };
    let fills = options.missing == Missing::Mean;
    let mut preprocessing = Preprocessing::fit(options.preprocess, fills, &features, train, columns, notices)?;
    let (origin, offset) =
        if preprocessing.is_centred() { (labels.origin[0], labels.offsets()[0]) } else { (0.0, 0.0) };
    preprocessing.label_mean = origin + offset;
    if !preprocessing.label_mean.is_finite() {
        return Err(Error::Input(format!("{}: the labels are too large to add up; rescale them", train.file)));
    }
    Ok((preprocessing, (origin, offset)))
}

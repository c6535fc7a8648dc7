//! From options to preprocessed training and test rows.

use std::sync::Arc;

use subspan_formats::{Checksum, InputRoot, Missing};
use subspan_message::{Notices, Result};

use crate::options::DataOptions;
use crate::preparation::Preparation;
use crate::request::{Request, Scanned};
use crate::rows::Rows;
use crate::scan::deal_fraction;
use crate::split::Split;
use crate::store::Sink;
use crate::yardstick::Yardstick;
use crate::{codes, statistics};

/// Data that passed every check.
#[derive(Debug)]
pub struct Loaded {
    /// The training rows, which have labels.
    pub train: Arc<Rows>,
    /// The test rows; `None` without `test`, `split` or `test_rows`.
    pub test: Option<Arc<Rows>>,
    /// The columns, and what was done to both sets of rows. It depends on the training rows alone.
    pub preparation: Preparation,
    /// What was detected or left out.
    pub notices: Notices,
    /// Each file that was read, once.
    pub files: Vec<Checksum>,
}

/// Reads and checks everything once, so that bad input is refused before any work.
///
/// `uniform` yields draws in [0, 1), and is used only for a fractional split.
pub fn load(options: &DataOptions, root: &InputRoot, uniform: &mut dyn FnMut() -> f64) -> Result<Loaded> {
    let request = Request::new(options, root)?;
    let mut notices = Notices::default();
    let (scanned, files) = rayon::join(|| request.scan(&mut notices), || request.checksums());
    let Scanned { columns, train_file, test_file, mut train, mut test } =
        scanned.map_err(|error| error.after(&notices))?;
    if let Some(Split::Fraction(fraction)) = request.split {
        let (pool, _) = std::mem::replace(&mut train, Sink::new(columns.width())).finish(&train_file)?;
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
    let fills = options.missing == Missing::Mean;
    let mut preprocessing =
        statistics::preprocessing(options.preprocess, fills, &tallies, &train, &columns, &mut notices)?;
    preprocessing.missing_values = options.read_options().missing_spellings();
    let label =
        |column: usize| if column < columns.width() { columns.feature_label(column) } else { columns.target_label() };
    codes::check(&train, &tallies, &label, &mut notices)?;

    let centres = preprocessing.is_centred();
    let label_centre = if centres { (tallies.labels.origin[0], tallies.labels.offset(0)) } else { (0.0, 0.0) };
    let rows = |store, constant_features, has_constant_labels| {
        Arc::new(Rows {
            store,
            preprocessing: preprocessing.clone(),
            label_centre,
            constant_features,
            has_constant_labels,
        })
    };
    let constant_features = (0..columns.width()).filter(|&at| centres && tallies.features.is_constant(at)).collect();
    let train = rows(train, constant_features, centres && tallies.labels.is_constant(0));
    let (test, seen) = test.finish(&test_file)?;
    if let Some(yardstick) = preprocessing.yardstick() {
        yardstick.check(&seen.features, &label, &test_file, "test rows", &mut notices);
    }
    if let Some(yardstick) = Yardstick::of(&tallies.labels) {
        yardstick.check(&seen.labels, &|_| columns.target_label(), &test_file, "test rows", &mut notices);
    }
    let test = has_test.then(|| rows(test, Vec::new(), false));
    Ok(Loaded { train, test, preparation: Preparation { columns, preprocessing }, notices, files: files? })
}

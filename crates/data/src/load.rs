//! From options to preprocessed training and test rows.

use std::sync::Arc;

use subspan_formats::{Checksum, InputRoot, Missing};
use subspan_message::{Notices, Result};

use crate::deal::deal_fraction;
use crate::options::DataOptions;
use crate::preparation::Preparation;
use crate::request::{Request, Scanned};
use crate::rows::Rows;
use crate::sink::Tallied;
use crate::split::Split;
use crate::yardstick::Yardstick;
use crate::{codes, statistics};

/// Data that passed every check.
#[derive(Debug)]
pub struct Loaded {
    /// The training rows, which have labels.
    pub train: Rows,
    /// The test rows; `None` without `test`, `split` or `test_rows`.
    pub test: Option<Rows>,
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
    let Scanned { columns, train_file, test_file, train, test } = scanned.map_err(|error| error.after(&notices))?;
    let [train, test] = match request.split {
        Some(Split::Fraction(fraction)) => deal_fraction(&train.finish(&train_file)?.store, fraction, uniform)?,
        _ => [train.finish(&train_file)?, test.finish(&test_file)?],
    };
    let has_test = options.test.is_some() || options.split.is_some() || options.test_rows.is_some();
    if train.store.rows == 0 {
        return Err(request.nothing_left(&train_file, "train"));
    }
    if has_test && test.store.rows == 0 {
        return Err(request.nothing_left(&test_file, "test"));
    }

    let Tallied { store: train, tallies } = train;
    let fills = options.missing == Missing::Mean;
    let mut preprocessing =
        statistics::preprocessing(options.preprocess, fills, &tallies, &train, &columns, &mut notices)?;
    preprocessing.missing_values = options.read_options().missing_spellings();
    let label =
        |column: usize| if column < columns.width() { columns.feature_label(column) } else { columns.target_label() };
    codes::check(&train, &tallies, &label, &mut notices)?;

    let centres = preprocessing.is_centred();
    let label_centre = if centres { (tallies.labels.origin[0], tallies.labels.offset(0)) } else { (0.0, 0.0) };
    let shared = Arc::new(preprocessing.clone());
    let rows = |store, constant_features, has_constant_labels| Rows {
        store: Arc::new(store),
        preprocessing: shared.clone(),
        label_centre,
        constant_features,
        has_constant_labels,
    };
    let constant_features = (0..columns.width()).filter(|&at| centres && tallies.features.is_constant(at)).collect();
    let train = rows(train, constant_features, centres && tallies.labels.is_constant(0));
    let (label_yardstick, Tallied { store: test, tallies: seen }) = (Yardstick::of(&tallies.labels), test);
    drop(tallies);
    if let Some(yardstick) = preprocessing.yardstick() {
        yardstick.check(&seen.features, &label, &test_file, "test rows", &mut notices);
    }
    if let Some(yardstick) = label_yardstick {
        yardstick.check(&seen.labels, &|_| columns.target_label(), &test_file, "test rows", &mut notices);
    }
    let test = has_test.then(|| rows(test, Arc::default(), false));
    Ok(Loaded { train, test, preparation: Preparation { columns, preprocessing }, notices, files: files? })
}

//! From options to preprocessed rows.

use std::sync::Arc;

use subspan_formats::{Checksum, InputRoot};
use subspan_message::{Error, Notices, Result, counted, key, listed, text};

use crate::held_out::{Pool, hold_out_share};
use crate::options::DataOptions;
use crate::preparation::Preparation;
use crate::recipe::{Prepared, Recipe};
use crate::repeats;
use crate::request::{Request, Scanned};
use crate::rows::Rows;
use crate::split::Split;
use crate::store::Store;

/// Data that passed every check.
#[derive(Debug)]
pub struct Loaded {
    /// The training rows, which have labels.
    pub train: Rows,
    /// The test rows; `None` without `test`, `split` or `test_rows`.
    pub test: Option<Rows>,
    /// The rows of `reference`.
    pub reference: Option<Rows>,
    /// The columns, and what was done to all the rows. It depends on the training rows alone.
    pub preparation: Preparation,
    /// The training rows, to be cross-validated.
    pub pool: Pool,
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
    let Scanned { columns, lexicons, mut train, test, reference } = scanned.map_err(|error| error.after(&notices))?;
    let features = columns.width() + lexicons.iter().map(|lexicon| lexicon.levels.len()).sum::<usize>();
    let (splits, is_ordered) = (request.apart.splits.clone(), options.ordered);
    if let Some(store) = Arc::get_mut(&mut train.store).filter(|_| splits.is_none() && !is_ordered) {
        repeats::group(store, features, options.cv, &mut notices)?;
    }
    let [train, test] = match request.split {
        Some(Split::Fraction(fraction)) => hold_out_share(&train.store, fraction, is_ordered, uniform)?,
        _ => [train, test],
    };
    let test = Some(test).filter(|_| options.has_test_rows());
    for (rows, verb) in [(Some(&train), "train"), (test.as_ref(), "test"), (reference.as_ref(), "build")] {
        if let Some(empty) = rows.filter(|rows| rows.store.rows == 0) {
            return Err(request.nothing_left(&empty.store.file, verb));
        }
    }

    check_weights(&train.store, &mut notices)?;

    let (store, recipe) = (train.store.clone(), Recipe { options: options.clone(), columns, lexicons, reference });
    let Prepared { train, test, reference, preparation } = recipe.prepare(train, test, Some(&mut notices))?;
    let columns = &preparation.columns;
    if columns.has_categories() {
        let described = columns.categories.iter().map(|category| {
            format!("{} ({})", columns.column_label(category.column), counted(category.levels.len(), "level"))
        });
        notices.note(format!(
            "{}: took as categories, with a feature for each level: {}",
            store.file,
            listed(described)
        ));
    }
    let pool = Pool::new(store, recipe, splits);
    options.cv.map_or(Ok(()), |folds| pool.check(folds))?;
    Ok(Loaded { train, test, reference, preparation, pool, notices, files: files? })
}

/// Weights that were scaled to add up to 1 would leave the model next to no rows.
fn check_weights(train: &Store, notices: &mut Notices) -> Result<()> {
    let total = train.weights().total(train.rows);
    let found = text!(
        "{}: a row counts as that many copies, so by {} the {} count as {total:.3}",
        &train.file,
        key("weights"),
        counted(train.rows, "training row")
    );
    let remedy = "scale the weights to a mean of 1";
    if !train.marks.weights.is_empty() && total < 2.0 && train.rows > 1 || !total.is_finite() {
        return Err(Error::setting("weights", found).remedy(remedy));
    } else if total < 0.25 * train.rows as f64 {
        notices.warn(text!("{}; unless that is meant, {remedy}", found));
    }
    Ok(())
}

//! From options to preprocessed rows.

use std::sync::Arc;

use subspan_formats::{Checksum, InputRoot};
use subspan_message::{Notices, Result, counted, listed};

use crate::held_out::{Pool, hold_out_share, warn_of_interleaved_groups};
use crate::options::DataOptions;
use crate::preparation::Preparation;
use crate::recipe::{Prepared, Recipe};
use crate::repeats;
use crate::request::{Request, Scanned};
use crate::rows::Rows;
use crate::sink::Tallied;
use crate::split::Split;
use crate::weighting::Weighting;

/// Data that passed every check.
#[derive(Debug)]
pub struct Loaded {
    /// The training rows, which have labels. Of several labels some may be missing: see [`cohorts`](Self::cohorts).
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
    /// The test rows, as the pool holds the training rows.
    pub(crate) coded_test: Option<Tallied>,
    pub(crate) has_label_gaps: bool,
    pub(crate) suspect_lines: Vec<u64>,
}

/// Reads and checks everything once, so that bad input is refused before any work.
///
/// `uniform` yields draws in [0, 1), and is used only for a fractional split.
pub fn load(
    options: &DataOptions,
    weighting: Weighting,
    root: &InputRoot,
    uniform: &mut dyn FnMut() -> f64,
) -> Result<Loaded> {
    let request = Request::new(options, root)?;
    let mut notices = Notices::default();
    let (scanned, checksums) = rayon::join(|| request.scan(&mut notices), || request.checksums());
    let Scanned { columns, lexicons, files, mut train, test, reference } =
        scanned.map_err(|error| error.after(&notices))?;
    let features = columns.width() + lexicons.iter().map(|lexicon| lexicon.levels.len()).sum::<usize>();
    let (splits, is_ordered) = (request.side_tables.splits.clone(), options.ordered);
    if let Some(store) = Arc::get_mut(&mut train.store).filter(|_| splits.is_none() && !is_ordered) {
        repeats::group(store, features, options.cv, &mut notices)?;
    }
    if is_ordered && !train.store.marks.groups.is_empty() {
        warn_of_interleaved_groups(&train.store, &mut notices);
    }
    let [mut train, mut test] = match request.split {
        Some(Split::Fraction(fraction)) => hold_out_share(&train.store, fraction, is_ordered, uniform)?,
        _ => [train, test],
    };
    [&mut train, &mut test].into_iter().try_for_each(|rows| weighting.apply(rows))?;
    let has_label_gaps = train.tallies.labels.has_gaps() || test.tallies.labels.has_gaps();
    let coded_test = Some(test).filter(|_| options.has_test_rows());
    for (rows, verb) in [(Some(&train), "train"), (coded_test.as_ref(), "test"), (reference.as_ref(), "build")] {
        if let Some(empty) = rows.filter(|rows| rows.store.rows == 0) {
            return Err(request.nothing_left(&empty.store.file, verb));
        }
    }

    let (store, lexicons) = (train.store.clone(), lexicons.into());
    let recipe = Recipe { options: Arc::new(options.clone()), weighting, columns, lexicons, files, reference };
    let Prepared { train, test, reference, preparation, suspect_lines } =
        recipe.prepare(train, coded_test.clone(), Some(&mut notices))?;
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
    let (pool, files) = (Pool::new(store, recipe, splits), checksums?);
    options.cv.map_or(Ok(()), |folds| pool.check(folds))?;
    Ok(Loaded { train, test, reference, preparation, pool, notices, files, coded_test, has_label_gaps, suspect_lines })
}

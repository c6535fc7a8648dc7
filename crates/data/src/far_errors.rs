//! Warns of the few labels that lie wildly far from what a fitted model predicts for them.

use subspan_message::{Notices, text};

use crate::extremes::{Extremes, Far, wildness};
use crate::far_rows::{ADVICE, warn_of_some};
use crate::held_out::Pool;
use crate::recipe::Prepared;
use crate::suspicious::shown;

impl Prepared {
    /// Warns of labels that lie among the others, and yet wildly far from what their features predict. Returns whether
    /// it found any.
    ///
    /// `errors` has each training row's error, for one of so many `targets`, and `pool` holds the same rows. An error
    /// no larger than `harmless` is ignored.
    pub fn warn_of_far_errors(
        &self,
        pool: &Pool,
        errors: &[f64],
        (harmless, targets): (f64, usize),
        notices: &mut Notices,
    ) -> bool {
        let (store, mut extremes) = (&self.train.store, Extremes::around(0.0, errors.len()));
        let mean_weight = store.row_weights().total(store.rows) / store.rows as f64;
        for (row, error) in errors.iter().enumerate() {
            // A light row is expected to be noisy. A heavy one may only be important, and no more precise for that.
            extremes.add(row, error * (store.row_weights().of(row) / mean_weight).min(1.0).sqrt());
        }
        let warning = |far: Far| {
            let line = store.marks.lines.of(far.row).filter(|line| !self.suspect_lines.contains(&line.of_features))?;
            Some(text!(
                "{}: the label lies {} sds of the other rows' errors from what its features predict; {ADVICE}",
                pool.files().of_labels.at(line.of_labels),
                shown(far.sds.round())
            ))
        };
        let wild = extremes.beyond(wildness(targets)).into_iter().filter(|far| far.value.abs() > harmless);
        let warnings = Vec::from_iter(wild.filter_map(warning));
        let found_some = !warnings.is_empty();
        warn_of_some(warnings, &store.file, notices);
        found_some
    }
}

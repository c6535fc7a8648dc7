//! What a fit shows of slips in its table: a feature that is the label again, and labels that their features belie.

use std::ops::ControlFlow;

use faer::MatRef;
use subspan_core::linalg::{column, norm};
use subspan_core::{Dataset, Evidence, RidgePath};
use subspan_message::{Notices, key, text};

use super::Variance;
use super::fitter::Fitter;
use super::mode::Pace;
use super::tuning::penalty_of;
use crate::Result;
use crate::model::Target;

/// A feature is a copy of the label if a line through it leaves at most this share of the labels' sd.
const COPY: f64 = 1e-3;

/// Among fewer rows, one of many features may match the labels by chance.
const FEWEST_ROWS: usize = 20;

/// An error below this share of the labels' size may be the fit's own, even where the labels have no noise.
const NEGLIGIBLE: f64 = 1e-6;

impl Fitter<'_> {
    /// Warns of a feature that is the label in other units. Once that is rounded, the fit is no longer exact.
    pub fn warn_of_copied_label(&self, target: usize, evidence: &Evidence, notices: &mut Notices) -> Result<()> {
        let train = self.all.train(target);
        // A copy leaves next to no noise, so other tables are spared a pass over their rows.
        let is_nearly_exact = !evidence.is_exact_fit && evidence.sds.noise() <= 2.0 * COPY * label_size(&train)?;
        if is_nearly_exact
            && train.width() > 1
            && !train.is_large_and_sparse()
            && let Some(feature) = copy_of_label(&train)?
            && self.folds.pool.different_rows()? >= FEWEST_ROWS
        {
            notices.warn(text!(
                "column {} alone fits the labels almost exactly, so it may give the label away ({} it)",
                self.rows.preparation.columns.feature_label(feature),
                key("drop")
            ));
        }
        Ok(())
    }

    /// Warns of labels that lie wildly far from what the `model` predicts, or else from what the full model does. The
    /// signal that a small subspace misses can hide such a label among its other errors.
    pub fn warn_of_far_errors(&self, model: &Target, target: usize, notices: &mut Notices) -> Result<()> {
        let train = self.all.train(target);
        // An error within the noise is no slip, however small the others are.
        let harmless = model.sds().noise().max(NEGLIGIBLE * label_size(&train)?);
        let mut finds_some = |weights: MatRef<'_, f64>| -> Result<bool> {
            let (errors, targets) = (errors(&train, weights)?, self.request.targets.len());
            Ok(self.rows.warn_of_far_errors(self.folds.pool, &errors, (harmless, targets), notices))
        };
        let is_spectrum_cheap = self.mode.variance == Variance::Full || self.mode.pace == Pace::Quick;
        if !finds_some(column(model.weights()))? && !self.mode.is_tuned() && is_spectrum_cheap {
            finds_some(RidgePath::exact(&train).weights(&[penalty_of(model.sds())])?.as_ref())?;
        }
        Ok(())
    }
}

/// The root mean square of the labels.
fn label_size(rows: &Dataset) -> Result<f64> {
    Ok(norm(rows.labels()?) / rows.total_weight().sqrt())
}

/// The error of each of some labelled rows, under a column of `weights`.
fn errors(rows: &Dataset, weights: MatRef<'_, f64>) -> Result<Vec<f64>> {
    let mut errors = Vec::with_capacity(rows.count());
    rows.for_each_batch(&mut |rows, labels| {
        let means = rows.times(weights)?;
        errors.extend(labels.iter().zip(means.col_as_slice(0)).map(|(label, mean)| label - mean));
        Ok(())
    })?;
    Ok(errors)
}

/// The first feature that is a copy of the label.
fn copy_of_label(rows: &Dataset) -> Result<Option<usize>> {
    let (all_labels, count) = (rows.labels()?, rows.count() as f64);
    let mean = all_labels.iter().sum::<f64>() / count;
    let length = norm(&Vec::from_iter(all_labels.iter().map(|label| label - mean)));
    // Each feature is measured from its first value, so that an offset costs no digits.
    let (mut origin, mut sums) = (None, vec![[0.0; 3]; rows.width()]);
    rows.for_each_block(&mut |inputs, labels| {
        let origin = origin.get_or_insert_with(|| inputs.row(0).to_owned());
        for (feature, [sum, squares, along_labels]) in sums.iter_mut().enumerate() {
            for (value, label) in inputs.col(feature).iter().zip(labels) {
                let value = value - origin[feature];
                *sum += value;
                *squares += value * value;
                *along_labels += value * (label - mean) / length;
            }
        }
        ControlFlow::Continue(())
    })?;
    let is_copy = |&[sum, squares, along_labels]: &[f64; 3]| {
        (1.0 - along_labels * along_labels / (squares - sum * sum / count)).abs() <= COPY * COPY
    };
    Ok(sums.iter().position(is_copy))
}

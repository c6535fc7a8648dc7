//! The full model at every penalty σ²/λ² at once, and its errors on rows that it has not seen.

use faer::{Mat, MatRef};
use subspan_message::ErrorKind;

use crate::evidence::relative_noise;
use crate::linalg::{Qr, apply, column, norm, product, ridge_qr, with_scaled_rows};
use crate::parallel::ranges;
use crate::{Dataset, Error, Result, RowWeights};

/// Penalties in each factor of ten.
const STEPS: f64 = 10.0;

/// The penalties run from `ABOVE` times the largest squared singular value, down to at most `BELOW` times the smallest.
const ABOVE: f64 = 1e2;
const BELOW: f64 = 1e-3;

/// Takes the place of `BELOW` for labels with no noise. It keeps the errors above their own rounding, so that they can
/// calibrate.
const BELOW_IF_EXACT: f64 = 1e-9;

/// The least penalty, as a share of the largest squared singular value. Features in very unequal units need so wide a
/// range.
const LEAST: f64 = 1e-28;

/// The penalties whose weights are held at once.
const AT_ONCE: usize = 32;

/// A leverage this near to 1 is 1: the row has a direction to itself.
const ALONE: f64 = 1e-7;

/// A gap below this share of the fitted values' mean square is rounding error.
const NO_GAP: f64 = 1e-20;

/// Ridge regression on some labelled rows.
pub struct RidgePath {
    /// The training rows, or those times the basis.
    rows: Dataset,
    basis: Option<Mat<f64>>,
}

/// How a penalty fares when each row is left out in turn.
#[derive(Clone, Copy, Debug, Default)]
pub struct LeftOut {
    /// Root mean squared error.
    pub rmse: f64,
    /// The noise sd at which the errors would be as large as the full model expects.
    pub fitting_sd: f64,
}

impl RidgePath {
    /// The exact path, from the rows' spectrum.
    pub fn exact(train: &Dataset) -> RidgePath {
        RidgePath { rows: train.clone(), basis: None }
    }

    /// The path within the first `size` columns of the Krylov space, which needs no Gram matrix.
    pub fn by_products(train: &Dataset, size: usize) -> Result<RidgePath> {
        let basis = train.krylov(size)?.0;
        if basis.ncols() == 0 {
            return Err(Error::new(ErrorKind::NoEvidence, "no feature varies with the training labels"));
        }
        let rows = Dataset::new(train.times(basis.as_ref())?)?.with_labels(train.labels()?.to_vec())?;
        Ok(RidgePath { rows: rows.weighted(train.row_weights().0), basis: Some(basis) })
    }

    /// The rows that the path is solved on. They have the labels, and stand in for the training rows in the evidence.
    pub fn rows(&self) -> &Dataset {
        &self.rows
    }

    /// The penalties to try: descending, evenly spaced in their logarithms, and covering all that make a difference.
    pub fn penalties(&self, is_centred: bool) -> Result<Vec<f64>> {
        let spectrum = self.rows.spectrum()?;
        let values = spectrum.singular_values();
        let (first, last) = values.first().zip(values.last()).ok_or(crate::numerical_error("the penalty"))?;
        let decades = (ABOVE / (self.least_share(is_centred)? * (last / first).powi(2)).max(LEAST)).log10();
        let penalty = |step: usize| ABOVE * first * first * 10_f64.powf(-(step as f64) / STEPS);
        let penalties = Vec::from_iter((0..=(STEPS * decades + 0.3) as usize).map(penalty));
        penalties
            .iter()
            .all(|penalty| penalty.is_normal())
            .then_some(penalties)
            .ok_or(crate::numerical_error("the penalty"))
    }

    /// The least penalty, as a share of the smallest squared singular value s².
    ///
    /// The weights are no longer than ‖y‖/s, so the penalty σ²/λ² that suits precise labels can be as low as s²σ²/‖y‖².
    fn least_share(&self, is_centred: bool) -> Result<f64> {
        // A Krylov space of wide rows can fit any labels, so its residual is no measure of their noise.
        if self.basis.as_ref().is_some_and(|basis| basis.nrows() + usize::from(is_centred) >= self.rows.count()) {
            return Ok(BELOW);
        }
        let share = |noise: f64| if noise > 0.0 { BELOW.min(noise * noise) } else { BELOW_IF_EXACT };
        Ok(relative_noise(&self.rows, is_centred)?.map_or(BELOW, share))
    }

    /// The posterior mean of the d weights, in a column for each penalty.
    pub fn weights(&self, penalties: &[f64]) -> Result<Mat<f64>> {
        let spectrum = self.rows.spectrum()?;
        let (values, along) = (spectrum.singular_values(), spectrum.labels(&self.rows)?);
        let entry = |i: usize, j: usize| along[i] / (values[i] + penalties[j] / values[i]);
        let in_basis = spectrum.directions(Mat::from_fn(values.len(), penalties.len(), entry).as_ref())?;
        Ok(self.basis.as_ref().map_or(in_basis.clone(), |basis| product(basis.as_ref(), in_basis.as_ref())))
    }

    /// At each penalty, the root of the sum of the squared errors on labelled `test` rows, by their weights.
    pub fn errors(&self, test: &Dataset, penalties: &[f64]) -> Result<Vec<f64>> {
        let (labels, mut errors) = (test.labels()?, Vec::new());
        for some in penalties.chunks(AT_ONCE) {
            let means = test.times(self.weights(some)?.as_ref())?;
            errors.extend(means.col_iter().map(|means| (means - column(labels).col(0)).norm_l2()));
        }
        Ok(errors)
    }

    /// The leave-one-out errors at each penalty. The centring, too, is done without the row that is left out.
    ///
    /// `together` gives the weight of a row and all its copies, which are left out with it.
    pub fn left_out(&self, penalties: &[f64], is_centred: bool, together: &[f64]) -> Result<Vec<LeftOut>> {
        let (rows, spectrum) = (&self.rows, self.rows.spectrum()?);
        let rank = spectrum.singular_values().len().min(rows.count() - usize::from(is_centred));
        let (values, along) = (&spectrum.singular_values()[..rank], &spectrum.labels(rows)?[..rank]);
        let (total, unit) = (rows.total_weight(), norm(rows.labels()?).max(f64::MIN_POSITIVE));
        // The share of each direction that a penalty leaves unfitted. Unlike the fitted share, it never rounds to 1.
        let unfitted = Mat::from_fn(rank, penalties.len(), |i, j| 1.0 / (1.0 + values[i].powi(2) / penalties[j]));
        let unfitted_labels = with_scaled_rows(unfitted.as_ref(), |i| along[i]);
        let (mut sums, mut first) = (vec![[0.0; 2]; penalties.len()], 0);
        let mut add = |left: MatRef<'_, f64>, labels: &[f64], weights: RowWeights<'_>| {
            let squares = Mat::from_fn(left.nrows(), rank, |i, j| left[(i, j)].powi(2));
            let (misses, slacks) = (
                product(unfitted_labels.transpose(), left.transpose()),
                product(unfitted.transpose(), squares.transpose()),
            );
            for (row, fitted) in apply(left, along).into_iter().enumerate() {
                let left_out_weight = together[first + row];
                let [of_mean, of_others_mean] =
                    [total, total - left_out_weight].map(|of| if is_centred { 1.0 / of } else { 0.0 });
                let (miss, slack) =
                    Some((labels[row] - fitted, 1.0 - left_out_weight * (squares.row(row).sum() + of_mean)))
                        .filter(|(_, slack)| *slack > ALONE)
                        .unwrap_or_default();
                let each = misses.col_as_slice(row).iter().zip(slacks.col_as_slice(row));
                for ([errors, standardised], (more_miss, more_slack)) in sums.iter_mut().zip(each) {
                    let inflation = 1.0 / (slack + left_out_weight * more_slack);
                    let square = weights.of(row) * ((miss + more_miss) * inflation / unit).powi(2);
                    // The predictions leave out the error of the labels' mean.
                    let variance = 1.0 + ((inflation - 1.0) / left_out_weight - of_others_mean).max(0.0);
                    (*errors, *standardised) = (*errors + square, *standardised + square / variance);
                }
            }
            first += left.nrows();
        };
        if rows.is_wide() {
            let (left, labels) = (rows.row_weights().rows_of_one_copy(spectrum.left_vectors()), rows.labels()?);
            add(left.subcols(0, rank), &rows.row_weights().of_one_copy(labels), rows.row_weights());
        } else {
            let to_left = with_scaled_rows(spectrum.right_vectors()?.subcols(0, rank).transpose(), |i| 1.0 / values[i]);
            rows.for_each_batch(&mut |batch, labels| {
                let left = batch.times(to_left.transpose())?;
                for some in ranges(0..labels.len(), 256) {
                    add(left.get(some.clone(), ..), &labels[some.clone()], batch.row_weights().part(some));
                }
                Ok(())
            })?;
        }
        let root_mean = |sum: f64| unit * (sum / total).sqrt();
        Ok(sums.into_iter().map(|sums| LeftOut { rmse: root_mean(sums[0]), fitting_sd: root_mean(sums[1]) }).collect())
    }
}

/// For each k, the root mean square gap between the fitted values of these `full` weights, and those of a regression
/// on the basis's first k columns.
pub fn fitted_gaps(train: &Dataset, basis: MatRef<'_, f64>, penalty: f64, full: MatRef<'_, f64>) -> Result<Vec<f64>> {
    let both = faer::concat![[basis, full]];
    let (mut image, labels) = match train.is_large() {
        true => (train.times(both.as_ref())?, train.labels()?),
        false => (product(train.factor()?, both.as_ref()), train.label_coordinates()?),
    };
    let mut gap = image.col_as_slice(basis.ncols()).to_vec();
    image.truncate(image.nrows(), basis.ncols());
    let (least, Qr { q, .. }) = (NO_GAP.sqrt() * norm(&gap), ridge_qr(image, penalty.sqrt())?);
    let after = |(j, share): (usize, f64)| {
        gap.iter_mut().zip(q.col_as_slice(j)).for_each(|(gap, entry)| *gap -= entry * share);
        if norm(&gap) <= least { 0.0 } else { norm(&gap) / (train.count() as f64).sqrt() }
    };
    Ok(apply(q.transpose(), labels).into_iter().enumerate().map(after).collect())
}

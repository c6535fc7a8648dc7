//! The `pls` projection.
//!
//! The Krylov space is built in the coordinates of the principal axes, where XᵀX is diagonal. There its dimension is
//! known beforehand, and rounding error cannot lead it into the null space or split a tie.

use std::ops::Range;

use subspan_projection::faer::{Mat, MatRef};
use subspan_projection::linalg::{Orthonormal, product};
use subspan_projection::{Basis, Declaration, Projection, Random, Result, View, options, register};

/// A smaller share of Xᵀy along an axis is rounding error.
const NEGLIGIBLE: f64 = 1e-14;

/// A principal axis completes the basis if this much of it lies outside the span.
const NEW_AXIS: f64 = 1e-6;

options! {
    /// Partial least squares: the Krylov space of XᵀX and Xᵀy, completed from PCA.
    struct Pls {}
}

impl Projection for Pls {
    fn declaration(&self) -> Declaration {
        Declaration::new().reads_train_inputs().reads_labels().nested()
    }

    fn basis(&self, view: &View<'_>, k: usize, _: &mut Random) -> Result<Basis> {
        let values = view.singular_values()?;
        let axes = view.principal_axes(values.len().max(k))?;
        let moment = view.cross_moment()?;
        let start = product(axes.transpose(), MatRef::from_column_major_slice(&moment, moment.len(), 1));
        let mut span = Orthonormal::from_columns(krylov(&values, start.as_ref(), k).as_ref())?;
        for axis in 0..axes.ncols() {
            let unit = Mat::from_fn(axes.ncols(), 1, |i, _| f64::from(i == axis));
            let inside = product(span.columns(), span.columns().subrows(axis, 1).transpose());
            if span.count() < k && (&unit - inside).norm_l2() > NEW_AXIS {
                span.push(unit.col_as_slice(0));
            }
        }
        Ok(product(axes.as_ref(), span.columns()))
    }
}

register!("pls", Pls);

/// At most k orthonormal columns that span `start`, S²·`start`, S⁴·`start`, …, where S = diag(`values`, 0, …).
fn krylov(values: &[f64], start: MatRef<'_, f64>, k: usize) -> Mat<f64> {
    // Equal values act as one, along the part of `start` that they share.
    let ties = values.chunk_by(|a, b| a == b).scan(0, |end, tie| Some(std::mem::replace(end, *end + tie.len())..*end));
    let least = NEGLIGIBLE * start.norm_l2();
    let with_share = |tie: Range<usize>| (start.subrows(tie.start, tie.len()).norm_l2(), tie);
    let ties: Vec<(f64, Range<usize>)> = ties.map(with_share).filter(|(share, _)| *share > least).collect();

    let mut span = Orthonormal::new(ties.len());
    let mut next: Vec<f64> = ties.iter().map(|(share, _)| *share).collect();
    while span.count() < k && span.push(&next) {
        let last = span.columns().col(span.count() - 1);
        next = ties
            .iter()
            .zip(last.iter())
            .map(|((_, tie), entry)| (values[tie.start] / values[0]).powi(2) * entry)
            .collect();
    }
    let mut columns = Mat::zeros(start.nrows(), span.count());
    for (row, (share, tie)) in ties.into_iter().enumerate() {
        for i in tie {
            (0..span.count()).for_each(|j| columns[(i, j)] = span.columns()[(row, j)] * start[(i, 0)] / share);
        }
    }
    columns
}

#[test]
fn conforms() {
    subspan_projection::conformance::check(&Pls::default()).unwrap();
}

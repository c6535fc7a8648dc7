//! The `pls` projection.
//!
//! The Krylov space is built in the coordinates of the principal axes, where XᵀX is diagonal. There its dimension is
//! known beforehand, and rounding error cannot lead it into the null space or split a tie. Large sparse
//! rows go by their products instead.

use std::ops::Range;

use subspan_projection::faer::{Mat, MatRef};
use subspan_projection::linalg::{Orthonormal, product};
use subspan_projection::{Basis, Declaration, Projection, Random, Result, View, host, options, register};

/// A smaller share of the labels along an axis is rounding error.
const NEGLIGIBLE: f64 = 1e-14;

/// Each pass of Gram-Schmidt uncovers sixteen more digits, and floats span fewer than this many passes.
const MOST_PASSES: usize = 40;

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
        let directions = match host::krylov_by_products(view, k)? {
            Some(directions) => directions,
            None => {
                let spectrum = view.spectrum()?;
                let krylov = Orthonormal::from_matrix(krylov(spectrum.singular_values(), &spectrum.labels()?, k))?;
                spectrum.directions(krylov.columns())?
            }
        };
        if directions.ncols() == k {
            return Ok(directions);
        }
        let (mut span, axes) = (Orthonormal::from_matrix(directions)?, view.principal_axes(k)?);
        for axis in (0..k).map(|j| axes.col_as_slice(j)) {
            let inside = product(span.columns(), product(span.columns().transpose(), column(axis)).as_ref());
            if span.count() < k && (column(axis) - inside).norm_l2() > NEW_AXIS {
                span.push(axis);
            }
        }
        Ok(span.completed(k))
    }
}

register!("pls", Pls);

fn column(entries: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(entries, entries.len(), 1)
}

/// At most k orthonormal columns that span S·z, S³·z, S⁵·z, …, for S = diag(`values`) and z = `labels`.
fn krylov(values: &[f64], labels: &[f64], k: usize) -> Mat<f64> {
    // Equal values act as one, along the part of the labels that they share.
    let ties = values.chunk_by(|a, b| a == b).scan(0, |end, tie| Some(std::mem::replace(end, *end + tie.len())..*end));
    let least = NEGLIGIBLE * column(labels).norm_l2();
    let with_share = |tie: Range<usize>| (column(&labels[tie.clone()]).norm_l2(), tie);
    let ties: Vec<(f64, Range<usize>)> = ties.map(with_share).filter(|(share, _)| *share > least).collect();
    let value = |row: usize| values[ties[row].1.start] / values[0];

    let mut span = Orthonormal::new(ties.len());
    let mut next = Mat::from_fn(ties.len(), 1, |row, _| value(row) * ties[row].0);
    while span.count() < k.min(ties.len()) && span.push(outside(span.columns(), next).col_as_slice(0)) {
        let last = span.columns().col(span.count() - 1);
        next = Mat::from_fn(ties.len(), 1, |row, _| value(row).powi(2) * last[row]);
    }
    let mut columns = Mat::zeros(values.len(), span.count());
    for (row, (share, tie)) in ties.into_iter().enumerate() {
        for i in tie {
            (0..span.count()).for_each(|j| columns[(i, j)] = span.columns()[(row, j)] * labels[i] / share);
        }
    }
    columns
}

/// The part of a vector outside a span, however small: when one singular value dwarfs the rest, it is tiny but real.
fn outside(span: MatRef<'_, f64>, mut vector: Mat<f64>) -> Mat<f64> {
    for _ in 0..MOST_PASSES {
        let before = vector.norm_l2();
        vector -= product(span, product(span.transpose(), vector.as_ref()).as_ref());
        if vector.norm_l2() >= 0.5 * before {
            break;
        }
    }
    vector
}

#[test]
fn conforms() {
    subspan_projection::conformance::check(&Pls::default()).unwrap();
}

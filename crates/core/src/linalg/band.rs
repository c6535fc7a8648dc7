//! The first half of the way to tridiagonal form: a symmetric matrix becomes a band, by matrix products alone.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};

use super::householder::Householder;
use super::threaded::{BLOCK, add_outer, mirror};
use super::{add_product, product};
use crate::Result;
use crate::parallel::{self, ranges};

/// The diagonals below the main one that are left.
pub(super) const BAND: usize = 48;

/// The reflections that clear one panel of columns: I − V·T·Vᵀ, on the last rows.
#[derive(Debug)]
pub(super) struct Panel {
    vectors: Mat<f64>,
    mixing: Mat<f64>,
}

impl Panel {
    /// Multiplies the columns by the reflections, or by their inverse.
    pub fn apply(&self, columns: MatMut<'_, f64>, inverse: bool) {
        let first = columns.nrows() - self.vectors.nrows();
        let (rows, mixing) = (columns.get_mut(first.., ..), self.mixing.as_ref());
        let along = product(self.vectors.transpose(), rows.rb());
        let weights = product(if inverse { mixing.transpose() } else { mixing }, along.as_ref());
        add_product(rows, self.vectors.as_ref(), weights.as_ref(), -1.0);
    }
}

/// Overwrites the lower triangle of A with that of QᵀAQ within the band. Q is the product of the panels.
pub(super) fn reduce(matrix: &mut Mat<f64>) -> Result<Vec<Panel>> {
    let (size, mut panels) = (matrix.nrows(), Vec::new());
    for first in (0..size.saturating_sub(BAND + 1)).step_by(BAND) {
        let (_, _, mut below, mut rest) = matrix.get_mut(first.., first..).split_at_mut(BAND, BAND);
        let factorised = Householder::new(below.to_owned())?;
        let (root, (vectors, mixing)) = (factorised.r(), factorised.compact());
        below.rb_mut().subrows_mut(0, root.nrows()).copy_from(&root);

        // With Y = V·T and W = A·Y − ½V·YᵀAY, the rest becomes A − V·Wᵀ − W·Vᵀ.
        let mixed = product(vectors.as_ref(), mixing.as_ref());
        let mut image = symmetric_product(rest.rb(), mixed.as_ref())?;
        let inner = product(mixed.transpose(), image.as_ref());
        add_product(image.as_mut(), vectors.as_ref(), inner.as_ref(), -0.5);
        let (left, right) = (faer::concat![[vectors, image]], faer::concat![[image, vectors]]);
        add_outer(rest.rb_mut(), left.as_ref(), right.as_ref(), -1.0);
        panels.push(Panel { vectors, mixing });
    }
    Ok(panels)
}

/// A·B, from the lower triangle of A. Each block is used twice while it is in the cache.
fn symmetric_product(lower: MatRef<'_, f64>, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
    let (size, rows) = (lower.nrows(), columns.transpose().to_owned());
    let transposed = parallel::sum(rows.shape(), ranges(0..size, BLOCK), |own, out, ()| {
        let mut diagonal = lower.get(own.clone(), own.clone()).to_owned();
        mirror(diagonal.as_mut());
        add_product(out.get_mut(.., own.clone()), rows.get(.., own.clone()), diagonal.as_ref(), 1.0);
        for other in ranges(own.end..size, BLOCK) {
            let block = lower.get(other.clone(), own.clone());
            add_product(out.get_mut(.., own.clone()), rows.get(.., other.clone()), block, 1.0);
            add_product(out.get_mut(.., other), rows.get(.., own.clone()), block.transpose(), 1.0);
        }
        Ok(())
    })?;
    Ok(transposed.transpose().to_owned())
}

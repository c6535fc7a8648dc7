//! Step 1: X = Q·R, so that nothing later depends on the number of rows.

use faer::{Mat, MatRef};

use crate::blocks::{self, RowChunk, joined_width};
use crate::linalg::{
    Qr, add_product, apply, column, column_mut, gram_into, householder_r, norm, stack, thin_qr, well_conditioned_root,
};
use crate::parallel::ranges;
use crate::{Result, RowSource};

/// Rows in a block. With fewer, merging their parts would take a share of the time.
const BLOCK_ROWS: usize = 2048;

/// Multiplications (n·d²) from which a Gram matrix is tried before QR.
const GRAM_WORK: usize = 1 << 24;

pub(crate) struct Compressed {
    /// The triangular factor of the inputs, R, min(n, d)×d.
    pub factor: Mat<f64>,
    /// The orthonormal factor, Q, kept for rows in memory, whose labels may change. Empty for a stream.
    rotation: Mat<f64>,
    /// A stream's own labels, for each target.
    pub labels: Vec<CompressedLabels>,
}

#[derive(Clone)]
pub(crate) struct CompressedLabels {
    /// The labels in the factor's coordinates, Qᵀy.
    pub coordinates: Vec<f64>,
    /// ‖y − QQᵀy‖, which the evidence needs.
    pub residual: f64,
}

impl Compressed {
    pub fn rotate(&self, labels: &[f64]) -> CompressedLabels {
        let coordinates = apply(self.rotation.transpose(), labels);
        let mut rest = labels.to_vec();
        add_product(column_mut(&mut rest), self.rotation.as_ref(), column(&coordinates), -1.0);
        CompressedLabels { coordinates, residual: norm(&rest) }
    }
}

pub(crate) fn in_memory(inputs: MatRef<'_, f64>) -> Result<Compressed> {
    let Qr { q, r } = thin_qr(inputs.to_owned())?;
    Ok(Compressed { factor: r, rotation: q, labels: Vec::new() })
}

pub(crate) fn streamed(source: &dyn RowSource) -> Result<Compressed> {
    let (count, width) = source.shape();
    let mut joined = if count <= width {
        all_rows(source)?
    } else if count.saturating_mul(width * width) >= GRAM_WORK
        && let Some(root) = well_conditioned_root(gram_of_blocks(source)?)
    {
        root
    } else {
        qr_of_blocks(source)?
    };
    let rows = count.min(width);
    let labels = Vec::from_iter((width..joined_width(source)).map(|target| {
        let (coordinates, rest) = joined.col_as_slice(target).split_at(rows);
        CompressedLabels { coordinates: coordinates.to_vec(), residual: norm(rest) }
    }));
    joined.truncate(rows, width);
    Ok(Compressed { factor: joined, rotation: Mat::new(), labels })
}

fn all_rows(source: &dyn RowSource) -> Result<Mat<f64>> {
    let (mut joined, mut buffer) = (Mat::zeros(source.shape().0, joined_width(source)), Vec::new());
    for rows in ranges(0..joined.nrows(), 16) {
        RowChunk::read(source, rows.clone(), &mut buffer)?.copy_into(&mut joined, rows.start);
    }
    Ok(joined)
}

/// The lower triangle of [X y]ᵀ[X y].
fn gram_of_blocks(source: &dyn RowSource) -> Result<Mat<f64>> {
    let (width, size) = (source.shape().1, joined_width(source));
    let mut total = Mat::<f64>::zeros(size, size);
    let reduce = |block: &RowChunk<'_>, part: &mut Mat<f64>| {
        gram_into(part.as_mut().submatrix_mut(0, 0, width, width), block.inputs);
        for target in 0..size - width {
            let labels = block.labels.col_as_slice(target);
            let squares = |other| labels.iter().zip(block.labels.col_as_slice(other)).map(|(a, b)| a * b).sum();
            let cross = apply(block.inputs.transpose(), labels).into_iter().chain((0..=target).map(squares));
            cross.enumerate().for_each(|(j, value)| part[(width + target, j)] = value);
        }
        Ok(())
    };
    blocks::fold(source, BLOCK_ROWS, &reduce, &mut |part| {
        for j in 0..size {
            total.col_as_slice_mut(j)[j..].iter_mut().zip(&part.col_as_slice(j)[j..]).for_each(|(sum, x)| *sum += x);
        }
        Ok(())
    })?;
    Ok(total)
}

/// The triangular factor of [X y].
fn qr_of_blocks(source: &dyn RowSource) -> Result<Mat<f64>> {
    let size = joined_width(source);
    let mut total = Mat::zeros(0, size);
    let reduce = |block: &RowChunk<'_>, part: &mut Mat<f64>| {
        let mut joined = Mat::zeros(block.inputs.nrows(), size);
        block.copy_into(&mut joined, 0);
        *part = householder_r(joined)?;
        Ok(())
    };
    blocks::fold(source, BLOCK_ROWS.max(4 * size), &reduce, &mut |part| {
        total = if total.nrows() == 0 { part.clone() } else { householder_r(stack(total.as_ref(), part.as_ref()))? };
        Ok(())
    })?;
    Ok(total)
}

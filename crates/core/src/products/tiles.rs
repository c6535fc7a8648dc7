//! The products of a dense matrix, a tile at a time.

use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{Mat, MatMut, MatRef};

use super::{GramOf, Products};
use crate::Result;
use crate::linalg::threaded::{add_outer, add_to_triangle, by_columns, column_blocks, mirror, sum_in_order};
use crate::linalg::{add_product, zeros};
use crate::parallel::{self, ranges};

/// The columns of a tile. A file gives each of its rows in one read, so fewer would cost more reads.
const TILE_COLUMNS: usize = 2040;

/// The rows of a tile that is used once. It then stays in the cache from its reading to its use.
const TILE_ROWS: usize = 48;

/// The most terms of a sum. Each is a task.
const TERMS: usize = 16;

/// Up to this size, each thread sums a Gram matrix of its own. Past it, they share the blocks of one.
const SMALL_GRAM: usize = 1400;

/// The depth of each update of a shared Gram matrix.
const PANEL: usize = 504;

pub(super) fn times<P: Products + ?Sized>(
    matrix: &P,
    rows: Range<usize>,
    columns: MatRef<'_, f64>,
) -> Result<Mat<f64>> {
    let width = matrix.shape().1;
    let add = |row_range: Range<usize>, features, mut out: MatMut<'_, f64>, [tile, copy]: &mut [Vec<f64>; 2]| {
        for features in ranges(features, TILE_COLUMNS) {
            let right = by_columns(columns.get(features.clone(), ..), copy);
            for part in ranges(row_range.clone(), 2 * TILE_ROWS) {
                let place = out.rb_mut().subrows_mut(part.start - row_range.start, part.len());
                add_product(place, matrix.tile(part, features.clone(), tile)?, right, 1.0);
            }
        }
        Ok(())
    };
    let shape = (rows.len(), columns.ncols());
    if width >= 4 * rows.len() {
        let terms = ranges(0..width, width.div_ceil(TERMS).max(TILE_COLUMNS));
        return sum_in_order(shape, terms, |features, out, buffers| add(rows.clone(), features, out.as_mut(), buffers));
    }
    let mut out = zeros(shape.0, shape.1);
    let blocks = column_blocks(out.as_mut().transpose_mut(), rows.len().div_ceil(TERMS).max(4 * TILE_ROWS));
    parallel::try_for_each(blocks, |(row_range, block), buffers| {
        add(rows.start + row_range.start..rows.start + row_range.end, 0..width, block.transpose_mut(), buffers)
    })?;
    Ok(out)
}

pub(super) fn add_transpose_times<P: Products + ?Sized>(
    matrix: &P,
    out: MatMut<'_, f64>,
    columns: MatRef<'_, f64>,
) -> Result<()> {
    let most = out.nrows().div_ceil(2).min(TILE_COLUMNS);
    parallel::try_for_each(column_blocks(out.transpose_mut(), most), |(features, block), tile| {
        let mut block = block.transpose_mut();
        for rows in ranges(0..columns.nrows(), TILE_ROWS) {
            let entries = matrix.tile(rows.clone(), features.clone(), tile)?;
            add_product(block.rb_mut(), entries.transpose(), columns.get(rows, ..), 1.0);
        }
        Ok(())
    })
}

/// A Gram matrix from the tiles alone.
pub fn gram<P: Products + ?Sized>(matrix: &P, of: GramOf) -> Result<Mat<f64>> {
    let (count, width) = matrix.shape();
    let (size, depth) = if of == GramOf::Rows { (count, width) } else { (width, count) };
    let mut gram = if of == GramOf::Rows && size <= SMALL_GRAM {
        let terms = ranges(0..depth, depth.div_ceil(TERMS).max(PANEL));
        sum_in_order((size, size), terms, |features, out, [tile, copy]: &mut [Vec<f64>; 2]| {
            for features in ranges(features, TILE_COLUMNS) {
                let entries = matrix.tile(0..count, features, tile)?;
                add_to_triangle(out.as_mut(), entries, by_columns(entries.transpose(), copy), 1.0);
            }
            Ok(())
        })?
    } else {
        let (mut gram, mut panel) = (zeros(size, size), zeros(size, PANEL.min(depth)));
        for part in ranges(0..depth, PANEL) {
            let mut panel = panel.subcols_mut(0, part.len());
            // Threads share out the rows of X, so that each of its rows is one read.
            let like_x = if of == GramOf::Rows { panel.rb_mut() } else { panel.rb_mut().transpose_mut() };
            parallel::try_for_each(column_blocks(like_x.transpose_mut(), TILE_ROWS / 2), |(rows, block), tile| {
                let entries = match of {
                    GramOf::Rows => matrix.tile(rows, part.clone(), tile)?,
                    GramOf::Columns => matrix.tile(part.start + rows.start..part.start + rows.end, 0..width, tile)?,
                };
                block.transpose_mut().copy_from(entries);
                Ok(())
            })?;
            add_outer(gram.as_mut(), panel.as_ref(), panel.as_ref(), 1.0);
        }
        gram
    };
    mirror(gram.as_mut());
    Ok(gram)
}

pub(super) fn cross_gram<P: Products + ?Sized>(matrix: &P, other: &dyn Products) -> Result<Mat<f64>> {
    const OTHER_ROWS: usize = 480;
    let ((count, width), others) = (matrix.shape(), other.shape().0);
    let mut out = Mat::zeros(count, others);
    for other_rows in ranges(0..others, OTHER_ROWS) {
        let terms = ranges(0..width, width.div_ceil(TERMS).max(PANEL));
        let sum = sum_in_order(
            (other_rows.len(), count),
            terms,
            |features, out, [left, copy, right]: &mut [Vec<f64>; 3]| {
                for features in ranges(features, TILE_COLUMNS) {
                    let packed = by_columns(other.tile(other_rows.clone(), features.clone(), left)?, copy);
                    for rows in ranges(0..count, 4 * TILE_ROWS) {
                        let entries = matrix.tile(rows.clone(), features.clone(), right)?;
                        add_product(out.get_mut(.., rows), packed, entries.transpose(), 1.0);
                    }
                }
                Ok(())
            },
        )?;
        out.get_mut(.., other_rows).copy_from(sum.transpose());
    }
    Ok(out)
}

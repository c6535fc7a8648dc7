//! A basis, and its products with rows.

use std::cell::OnceCell;
use std::ops::ControlFlow;
use std::sync::Mutex;

use faer::{ColRef, Mat, MatRef};

use crate::linalg::{into_scaled, scaled, scaled_product};
use crate::parallel::{lock, ranges};
use crate::{Dataset, Result, RowWeights};

/// The rows of a long, large dataset that are multiplied at once.
const BLOCK_ROWS: usize = 1 << 14;

/// Enough for two families of bases, at the training rows and at the test rows.
const MOST_KNOWN: usize = 4;

/// The products of large rows with one projection's bases. Each took a pass over the rows.
///
/// A projection that is not nested often gives the start of an earlier basis all the same, which then needs no pass.
#[derive(Default)]
pub struct KnownImages(Mutex<Vec<Known>>);

struct Known {
    rows: Dataset,
    /// A hash of each column of the basis, or none if only one basis is ever asked for.
    columns: Vec<blake3::Hash>,
    image: Mat<f64>,
}

/// A basis P.
pub(crate) struct Images<'a> {
    pub basis: MatRef<'a, f64>,
    shared: Option<&'a KnownImages>,
    unshared: KnownImages,
    columns: OnceCell<Vec<blake3::Hash>>,
}

impl<'a> Images<'a> {
    pub fn new(basis: MatRef<'a, f64>, shared: Option<&'a KnownImages>) -> Self {
        Images { basis, shared, unshared: KnownImages::default(), columns: OnceCell::new() }
    }

    /// scale·X·P, by the rows' products.
    pub fn of(&self, rows: &Dataset, scale: f64) -> Result<Mat<f64>> {
        let hash = |column: ColRef<'_, f64>| match column.try_as_col_major() {
            Some(column) => blake3::hash(bytemuck::cast_slice(column.as_slice())),
            None => blake3::hash(bytemuck::cast_slice(&Vec::from_iter(column.iter().copied()))),
        };
        let columns =
            self.columns.get_or_init(|| self.shared.iter().flat_map(|_| self.basis.col_iter().map(hash)).collect());
        let known = &mut *lock(&self.shared.unwrap_or(&self.unshared).0);
        let serves = |known: &Known| known.rows.shares_inputs(rows) && known.columns.starts_with(columns);
        let index = known.iter().position(serves).unwrap_or(known.len());
        if index == known.len() {
            known.push(Known { rows: rows.clone(), columns: columns.clone(), image: rows.times(self.basis)? });
        }
        let image = scaled(known[index].image.subcols(0, self.basis.ncols()), scale);
        known.truncate(MOST_KNOWN);
        Ok(image)
    }

    /// Visits scale·X·P a block of rows at a time, with the block's labels and weights. Each row is of one copy.
    pub fn for_each_block(
        &self,
        rows: &Dataset,
        scale: f64,
        mut take: impl FnMut(Mat<f64>, &[f64], RowWeights<'_>),
    ) -> Result<()> {
        let mut end = 0;
        let mut visit = |image: Mat<f64>, labels: &[f64]| {
            end += image.nrows();
            let weights = rows.row_weights().part(end - image.nrows()..end);
            take(weights.rows_of_one_copy(image), &weights.of_one_copy(labels), weights);
        };
        if !rows.is_large() {
            return rows.for_each_block(&mut |inputs, labels| {
                visit(scaled_product(inputs, self.basis, scale), labels);
                ControlFlow::Continue(())
            });
        }
        let labels = if rows.has_labels() { rows.labels()? } else { &[] };
        if rows.count() <= BLOCK_ROWS {
            visit(self.of(rows, scale)?, labels);
            return Ok(());
        }
        for some in ranges(0..rows.count(), BLOCK_ROWS) {
            let image = into_scaled(rows.products().times(some.clone(), self.basis)?, scale);
            visit(image, labels.get(some).unwrap_or_default());
        }
        Ok(())
    }
}

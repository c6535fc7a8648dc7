//! Scores that take each example's whole block of rows.

use std::sync::Arc;

use faer::{Mat, MatRef};

use super::{ClassScores, Classes};
use crate::gaussian::divergence;
use crate::linalg::add_product;
use crate::projected::new_columns;
use crate::{Dataset, Posterior, Result};

/// What a network's rows have beyond a table's.
#[derive(Debug)]
pub struct Examples {
    /// The number of consecutive rows that belong to one example.
    pub block: usize,
    /// If they are labelled test examples of a classification.
    pub classes: Option<Classes>,
}

/// The full model's covariance of each test example's rows.
#[derive(Debug)]
pub(crate) struct TestExamples {
    examples: Arc<Examples>,
    /// One below the other, beyond the noise and over σ².
    blocks: Mat<f64>,
    pub class_scores: Option<ClassScores>,
}

impl TestExamples {
    /// `None` for the rows of a table.
    pub fn new(posterior: &Posterior, test: &Dataset) -> Result<Option<TestExamples>> {
        let Some(examples) = test.examples().cloned() else { return Ok(None) };
        let blocks = posterior.blocks(test)?;
        let class_scores = examples.classes.as_ref().map(|classes| classes.score(blocks.as_ref())).transpose()?;
        Ok(Some(TestExamples { examples, blocks, class_scores }))
    }

    /// `kl_pointwise` and the class scores at each k, for a subspace whose predictive covariance has this `root`.
    pub fn score(&self, root: MatRef<'_, f64>, ks: &[usize]) -> Result<Vec<(f64, Option<ClassScores>)>> {
        let (size, count) = (self.examples.block, self.blocks.nrows() / self.examples.block);
        let (mut own, no_gap) = (Mat::zeros(self.blocks.nrows(), size), vec![0.0; size]);
        let at_k = |(_, columns): (usize, std::ops::Range<usize>)| {
            let mut sum = 0.0;
            for first in (0..count).map(|example| example * size) {
                let (added, full) = (root.get(first..first + size, columns.clone()), self.blocks.subrows(first, size));
                add_product(own.as_mut().subrows_mut(first, size), added, added.transpose(), 1.0);
                sum += divergence(own.subrows(first, size).to_owned(), full.to_owned(), &no_gap)?.kl_cov;
            }
            let classes = self.examples.classes.as_ref().map(|classes| classes.score(own.as_ref())).transpose()?;
            Ok((sum / count as f64, classes))
        };
        new_columns(ks).map(at_k).collect()
    }
}

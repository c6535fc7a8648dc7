//! A linearised network. Each example gives a block of rows, and the mean stays the network's own output.

mod classes;
mod gram;
mod spectrum;

pub use classes::{ClassScores, Classes, SoftmaxDraws, logit_contrasts};
pub use gram::covariance_root;
pub use spectrum::NetworkSpectrum;

/// What a network's rows have beyond a table's.
#[derive(Debug)]
pub struct Examples {
    /// The number of consecutive rows that belong to one example.
    pub block: usize,
    /// The examples' classes, if they are labelled test examples of a classification.
    pub classes: Option<Classes>,
    /// The noise sd that each row and its label were divided by. It is empty if all rows have the same.
    pub noise_sds: Vec<f64>,
}

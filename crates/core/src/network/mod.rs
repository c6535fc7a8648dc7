//! A linearised network. Each example gives a block of rows, and the mean stays the network's own output.

mod classes;
mod evidence;
mod examples;
mod likelihood;

pub use classes::{ClassScores, Classes, SoftmaxDraws};
pub use evidence::NetworkEvidence;
pub use examples::Examples;
pub(crate) use examples::TestExamples;
pub use likelihood::Likelihood;

//! Finished blocks of trials, and how they are joined into results. Saved work holds these types as they are.

mod assemble;
mod block;
mod job;
mod series;

pub use assemble::Assembly;
pub use block::TrialBlock;
pub(crate) use block::{Fitted, PointTally};
pub use job::Job;
pub(crate) use series::Series;

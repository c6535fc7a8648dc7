//! The problems that subspan runs on: synthetic ones, and those from users' files.
//!
//! This crate is internal to subspan. The options are stable; the Rust interface is not.

mod catalogue;
pub mod files;
mod generated;
mod identity;
mod inline;
mod noise;
mod shifted;
mod weights;

pub use catalogue::{Built, FILES, build, built_in, load_matrices};
use subspan_core::Dataset;
pub use subspan_core::Side;
pub use subspan_generator::Draws;

/// The sizes of a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// Training rows.
    pub n: usize,
    /// Test rows.
    pub m: usize,
    /// Features.
    pub d: usize,
}

/// What a part of a problem depends on, so that the engine can make it once for all that share it.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// Equal for two suppliers only if they give the same part from the same draws.
    pub key: String,
    /// Whether the part changes from trial to trial.
    pub varies: bool,
}

/// Where a problem's rows are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    /// All in memory.
    Memory,
    /// In files, from which they are streamed.
    Files {
        /// The entries of sparse rows, which are in memory all the same.
        sparse_entries: usize,
    },
    /// With the caller, who gives their products.
    Elsewhere,
}

/// Gives the engine its problems, from a generator or from files.
pub trait Supplier: Send + Sync {
    /// The numbers of training rows, test rows and features.
    fn sizes(&self) -> Sizes;

    /// What a side's inputs depend on.
    fn inputs_origin(&self, side: Side) -> Origin;

    /// What a side's labels depend on besides its inputs, if it has labels.
    fn labels_origin(&self, side: Side) -> Option<Origin>;

    /// A side's rows, which need not have their labels yet.
    fn inputs(&self, side: Side, draws: &Draws) -> subspan_core::Result<Dataset>;

    /// A side's `inputs`, with their labels added.
    fn labelled(&self, _side: Side, inputs: &Dataset, _draws: &Draws) -> subspan_core::Result<Dataset> {
        Ok(inputs.clone())
    }

    /// The training labels' mean, if the rows and labels were centred. That uses up one observation.
    fn label_mean(&self) -> Option<f64> {
        None
    }

    /// Where the rows are kept.
    fn holding(&self) -> Holding {
        Holding::Memory
    }

    /// The number of reference rows.
    fn reference_rows(&self) -> usize {
        0
    }

    /// Whether the rows are a linearised network's.
    fn is_network(&self) -> bool {
        false
    }

    /// Whether the test labels are classes, not numbers.
    fn has_test_classes(&self) -> bool {
        false
    }

    /// The rows to cross-validate and the number of folds, if those take the place of test rows.
    fn folds(&self) -> Option<(&subspan_data::Pool, usize)> {
        None
    }
}

/// Blames the option `key` unless the condition holds.
fn require(holds: bool, key: &str, message: impl Into<String>) -> subspan_generator::Result<()> {
    if holds { Ok(()) } else { Err(subspan_generator::Error::option(key, message)) }
}

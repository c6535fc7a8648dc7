//! The problems that subspan runs on: synthetic ones, and those from users' files.
//!
//! This crate is internal to subspan. The options are stable; the Rust interface is not.

mod catalogue;
pub mod files;
mod identity;
mod inline;
mod noise;
mod shifted;
mod synthetic;

pub use catalogue::{Built, KINDS, build, schema};
use rand_chacha::ChaCha8Rng;
use subspan_core::Dataset;
pub use subspan_core::Side;

/// What a stream of random numbers is for. Each has its own, so that no option changes another role's draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// β.
    Weights,
    /// X.
    TrainRows,
    /// X\* before its shift.
    TestRows,
    /// The directions of a shift.
    Shift,
    /// The noise that a shift adds.
    ShiftNoise,
    /// The training labels' noise.
    LabelNoise,
    /// The test labels' noise.
    TestLabelNoise,
    /// Which rows of a file are test rows.
    Split,
    /// Which rows of a file share a fold.
    Folds,
}

impl Role {
    /// The name that keys its stream. Changing one would change published numbers.
    pub fn name(self) -> &'static str {
        match self {
            Role::Weights => "weights",
            Role::TrainRows => "training rows",
            Role::TestRows => "test rows",
            Role::Shift => "shift",
            Role::ShiftNoise => "shift noise",
            Role::LabelNoise => "label noise",
            Role::TestLabelNoise => "test label noise",
            Role::Split => "split",
            Role::Folds => "folds",
        }
    }
}

/// Gives a fresh generator for a role, in one trial.
pub type Draws<'a> = &'a dyn Fn(Role) -> ChaCha8Rng;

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
    /// Equal for two generators only if they give the same part from the same draws.
    pub key: String,
    /// Whether it changes from trial to trial.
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
}

/// A source of problems.
pub trait Generator: Send + Sync {
    /// n, m and d.
    fn sizes(&self) -> Sizes;

    /// What a side's inputs depend on.
    fn inputs_origin(&self, side: Side) -> Origin;

    /// What a side's labels depend on besides its inputs, if it has labels.
    fn labels_origin(&self, side: Side) -> Option<Origin>;

    /// A side's rows. They need not have their labels yet.
    fn inputs(&self, side: Side, draws: Draws<'_>) -> subspan_core::Result<Dataset>;

    /// Those rows with their labels.
    fn labelled(&self, _side: Side, inputs: &Dataset, _draws: Draws<'_>) -> subspan_core::Result<Dataset> {
        Ok(inputs.clone())
    }

    /// Whether the training rows and labels were centred, which uses up one observation.
    fn is_centred(&self) -> bool {
        false
    }

    /// Where the rows are kept.
    fn holding(&self) -> Holding {
        Holding::Memory
    }

    /// The number of reference rows.
    fn reference_rows(&self) -> usize {
        0
    }

    /// The rows to cross-validate and the number of folds, if those take the place of test rows.
    fn folds(&self) -> Option<(&subspan_data::Pool, usize)> {
        None
    }
}

/// Why options give no generator.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// They do not fit their struct.
    #[error(transparent)]
    Options(#[from] serde_path_to_error::Error<toml::de::Error>),
    /// One is out of range.
    #[error("{key}: {message}")]
    Option {
        /// The option.
        key: String,
        /// The remedy.
        message: String,
    },
    /// A file cannot be used.
    #[error(transparent)]
    Files(#[from] subspan_message::Error),
}

/// Blames `key` unless the condition holds.
fn require(holds: bool, key: &'static str, message: impl Into<String>) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Option { key: key.into(), message: message.into() }) }
}

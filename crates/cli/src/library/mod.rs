//! subspan for Rust programs. Everything here only translates to and from the engine.

mod compare;
mod comparison;
mod control;
mod data;
mod diagnosis;
mod error;
mod experiment;
mod method;
mod model;
mod prediction;
mod regression;
mod results;
mod settings;
mod shared;

pub use compare::{Compare, Verdict};
pub use comparison::{Comparison, GaussianScores, Scores};
pub use control::Control;
pub use data::Data;
pub use diagnosis::Diagnosis;
pub use error::{Error, ErrorKind, Result};
pub use experiment::Experiment;
pub use method::Method;
pub use model::Model;
pub use prediction::{Interval, Prediction};
pub use regression::Regression;
pub use results::{Estimate, Results};
pub use settings::Settings;

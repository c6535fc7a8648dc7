//! The mathematics of subspan: Gaussian predictives, their divergences, the floor, the evidence and principal axes.
//!
//! The model is y = Xθ + noise of sd σ, with θ ~ N(0, λ²I). X is n×d, the test inputs X\* are m×d, and a basis P is
//! d×k. "Step" numbers refer to `docs/maths.md`. Nothing here reads a file or draws a random number, and no result
//! depends on the number of threads.
//!
//! This crate is internal to subspan. Programs use `subspan`, and plugins `subspan-projection`.

mod approximation;
mod axes;
mod batch;
mod blocks;
mod compress;
mod dataset;
mod distances;
mod divergence;
mod error;
mod evidence;
mod full;
mod grams;
mod images;
mod krylov;
mod lanes;
mod lazy;
pub mod linalg;
mod model;
mod network;
mod parallel;
mod posterior;
mod problem;
mod products;
mod projected;
mod ridge;
mod route;
mod row_weights;
mod rowwise;
mod scorer;
mod spectrum;
mod variance;

pub use approximation::{Approximation, FullModel, Predictive};
pub use axes::{PrincipalAxes, with_fixed_signs};
pub use batch::{Batch, Parts};
pub use dataset::Dataset;
pub use distances::{Cloud, Span, limits};
pub use error::numerical_error;
pub use evidence::{Evidence, NoiseAtPenalty, check_variation, maximise_evidence, noise_at_penalty};
pub use full::{FullMean, FullPredictive};
pub use images::KnownImages;
pub use lanes::{LaneDesign, LanePosteriors, LanePredictives, Lanes};
pub use lazy::Lazy;
pub use model::{Mean, Sds};
pub use network::{ClassScores, Classes, Examples, NetworkSpectrum, SoftmaxDraws, covariance_root, logit_contrasts};
pub use parallel::{MOST_HELPERS, limit_threads, map_in_parallel};
pub use posterior::Posterior;
pub use problem::{GivenProblem, Problem, Side, Sides, no_reference};
pub use products::{GramOf, Operator, Products, RowSource, SparseRows, gram_by_tiles};
pub use projected::{ProjectedPosterior, ProjectedPredictive};
pub use ridge::{LeftOut, RidgePath, fitted_gaps};
pub use route::{DOUBTFUL_ERROR, gram_for, is_large, qr_bytes};
pub use row_weights::RowWeights;
pub use rowwise::{HeldOut, TestRows, held_out};
pub use scorer::{BatchSteps, Scorer, Scores, Steps, Wanted};
pub use spectrum::Spectrum;
pub use subspan_message::{Error, Result, interrupt};
pub use variance::{FullVariance, Unfitted};

//! Bayesian regression in subspaces: what a projection costs, how near that is to the best possible, and which to pick.
//!
//! The *full model* is y = Xθ + noise, where X has n rows of d features. The noise has the standard deviation (sd) σ,
//! and the prior on the weights is θ ~ N(0, λ²I). A *projection*, such as PCA, picks a d×k *basis* P. The *projected
//! model* is the same regression on the k features XP.
//!
//! Each model gives a joint predictive distribution for the labels of m test rows. The score `kl` is
//! KL(projected ‖ full) between those two distributions, in nats, so 0 means that the projection loses nothing.
//!
//! ```
//! use subspan::faer::mat;
//! use subspan::{Method, Regression, Settings};
//!
//! let x = mat![[2.0, 0.1, 0.0], [-1.0, 0.9, 0.2], [0.5, -1.2, -0.1], [-1.5, 0.2, 0.1]];
//! let x_test = mat![[0.3, 0.2, 2.0], [-0.4, 1.0, -3.0]];
//! let regression = Regression::new(x.as_ref(), &[1.9, -0.2, -0.8, -1.2], &Settings::new().noise_sd(0.3).prior_sd(1.0))?;
//!
//! // Score a basis against the floor, which no basis can beat.
//! let comparison = regression.at(x_test.as_ref())?;
//! let pca = regression.basis(&Method::named("pca")?, 1)?;
//! assert!(comparison.score(pca.as_ref())?.kl() >= comparison.floor(1)?);
//!
//! // Fit in the best subspace, and predict.
//! let best = comparison.basis(&Method::named("optimal")?, 2)?;
//! let prediction = regression.fit(best.as_ref())?.predict(x_test.as_ref())?;
//! assert!((prediction.mean()[0] - regression.predict(x_test.as_ref())?.mean()[0]).abs() < 1e-9);
//! # Ok::<(), subspan::Error>(())
//! ```
//!
//! | To | Start from |
//! |---|---|
//! | Rank projections on your [`Data`], and find how small k can be | [`Compare`] |
//! | Fit, save and apply a model with calibrated intervals | [`Model::fit_best`] |
//! | Run an experiment file | [`Experiment`] |
//! | Score bases of your own, as above | [`Regression`] |
//!
//! The default feature `cli` adds `main`, the whole command line, for a binary that adds its own [`projection`]s. It
//! includes the features `parquet` and `xlsx`, which read those formats, and `figures`, which draws saved results.

#[cfg(feature = "cli")]
mod app;
mod built_in;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod host;
mod library;

pub use faer;
pub use library::{
    Compare, Comparison, Control, Data, Diagnosis, Error, ErrorKind, Estimate, Experiment, GaussianScores, Interval,
    Method, Model, Prediction, Regression, Result, Results, Scores, Settings, Verdict,
};
pub use subspan_generator as generator;
pub use subspan_projection as projection;

/// Makes the Rust examples of the manual into doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../docs/library.md")]
    struct Library;
    #[doc = include_str!("../../../docs/plugins.md")]
    struct Plugins;
    #[doc = include_str!("../../../docs/generators.md")]
    struct Generators;
}

/// Runs the `subspan` command with this process's arguments and every projection that is linked in.
///
/// It takes over the process: it sets the thread pools, the panic hook and the handlers of Ctrl-C and SIGTERM.
///
/// ```no_run
/// // use my_projection as _;
///
/// fn main() -> std::process::ExitCode {
///     subspan::main()
/// }
/// ```
#[cfg(feature = "cli")]
#[must_use = "return it from `main`, so that failures reach the shell"]
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::from(host::Launch { arguments: std::env::args_os().collect(), interpreter: None }.run())
}

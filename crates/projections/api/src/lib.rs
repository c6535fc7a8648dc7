//! Everything that a projection for subspan needs, in one dependency.
//!
//! A projection is a struct of options that implements [`Projection`] and is registered under a kind:
//!
//! ```
//! use subspan_projection::{Basis, Declaration, Projection, Random, Result, View, conformance, options, register};
//!
//! options! {
//!     /// The first k features.
//!     pub struct FirstAxes {
//!         /// The length of each column.
//!         length: f64 = 1.0,
//!     }
//! }
//!
//! impl Projection for FirstAxes {
//!     fn declaration(&self) -> Declaration {
//!         Declaration::new().nested()
//!     }
//!
//!     fn basis(&self, view: &View<'_>, k: usize, _: &mut Random) -> Result<Basis> {
//!         Ok(Basis::from_fn(view.features(), k, |i, j| if i == j { self.length } else { 0.0 }))
//!     }
//! }
//!
//! register!("first-axes", FirstAxes);
//!
//! conformance::check(&FirstAxes::default()).unwrap();
//! ```
//!
//! `subspan new projection PATH` writes a crate like this, with a binary that adds it to subspan.

// Lets `options!` name this crate from inside it, as plugins do.
extern crate self as subspan_projection;

pub mod conformance;
mod declaration;
mod error;
mod failures;
#[doc(hidden)]
pub mod host;
pub mod linalg;
mod options;
mod random;
mod read_options;
mod registry;
mod scale;
mod view;

pub use declaration::Declaration;
pub use error::{Error, Result};
pub use faer;
#[doc(hidden)]
pub use linkme;
pub use options::{Auto, MatrixFile};
pub use rand;
pub use random::Random;
pub use scale::Scale;
pub use schemars;
pub use serde;
pub use view::{Block, Inputs, Modes, Shape, Spectrum, View};

/// A d×k matrix P whose columns span the subspace. It is used as given, so its scale changes the prior.
pub type Basis = faer::Mat<f64>;

/// A way to choose a subspace.
pub trait Projection: Send + Sync {
    /// What the projection reads and promises, given its options. subspan reuses a basis until something that it was
    /// built from changes, and reports say which data each projection saw.
    fn declaration(&self) -> Declaration;

    /// A finite d×k basis, for 1 ≤ k ≤ d.
    ///
    /// `random` starts from the same state for every k of a trial, so a basis that is drawn column by column is nested.
    fn basis(&self, view: &View<'_>, k: usize, random: &mut Random) -> Result<Basis>;

    /// The largest k that the projection can give, if it has a limit, such as the columns of a stored matrix. An
    /// experiment scores it up to that k, and scores the other projections further. This is called before
    /// [`check`](Self::check).
    fn largest_k(&self) -> Option<usize> {
        None
    }

    /// Refuses options that do not suit a problem of this shape, with [`Error::option`], before any work is done.
    fn check(&self, shape: &Shape) -> Result<()> {
        let _ = shape;
        Ok(())
    }

    /// Warnings to show with the projection's scores on a problem of this shape. This is called after
    /// [`check`](Self::check).
    fn warnings(&self, shape: &Shape) -> Vec<String> {
        let _ = shape;
        Vec::new()
    }

    /// About how many bytes the projection holds at once for a problem of this shape, beyond two copies of its basis.
    ///
    /// subspan adds this to its estimate of a job's memory.
    fn memory(&self, shape: &Shape) -> f64 {
        let _ = shape;
        0.0
    }

    /// The files that the options name. subspan loads and checksums them before it calls any other method.
    fn files(&mut self) -> Vec<&mut MatrixFile> {
        Vec::new()
    }

    /// Internal: what stands in for a nested basis that is too large to form.
    #[doc(hidden)]
    fn unformed(&self) -> Option<&dyn host::Unformed> {
        None
    }
}

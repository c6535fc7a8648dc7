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
    /// What it reads and what it promises, given its options. subspan reuses a basis until something that it reads
    /// changes, and reports say what it saw.
    fn declaration(&self) -> Declaration;

    /// A finite d×k basis, for 1 ≤ k ≤ d.
    ///
    /// `random` starts from the same state for every k of a trial. Draw column by column to be nested.
    fn basis(&self, view: &View<'_>, k: usize, random: &mut Random) -> Result<Basis>;

    /// Its own largest k, if it has one, such as the columns of a stored matrix. An experiment's rows for it end there,
    /// and the other projections go on. It is asked before [`check`](Self::check).
    fn largest_k(&self) -> Option<usize> {
        None
    }

    /// Refuses options that do not suit a problem of this shape, with [`Error::option`], before any work is done.
    fn check(&self, shape: &Shape) -> Result<()> {
        let _ = shape;
        Ok(())
    }

    /// What a reader of its scores must know, for a problem of this shape. It is asked after [`check`](Self::check).
    fn warnings(&self, shape: &Shape) -> Vec<String> {
        let _ = shape;
        Vec::new()
    }

    /// About how many bytes it holds at once for a problem of this shape, beyond two copies of its basis.
    ///
    /// subspan adds this to its estimate of a job's memory.
    fn memory(&self, shape: &Shape) -> f64 {
        let _ = shape;
        0.0
    }

    /// The files that its options name. subspan loads and checksums them before it calls anything else.
    fn files(&mut self) -> Vec<&mut MatrixFile> {
        Vec::new()
    }

    /// Internal: what stands in for a nested basis that is too large to form.
    #[doc(hidden)]
    fn unformed(&self) -> Option<&dyn host::Unformed> {
        None
    }
}

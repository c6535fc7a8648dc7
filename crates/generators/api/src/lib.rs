//! Everything that a generator of data for subspan needs.
//!
//! A generator is a struct of options that implements [`Generator`] and is registered under a kind. An experiment then
//! names it in `[data]`:
//!
//! ```
//! use subspan_generator::faer::{Mat, MatRef};
//! use subspan_generator::{Draws, Generator, Result, Side, Sizes, conformance, options, register, subspan_projection};
//!
//! options! {
//!     /// Uniform features, and labels that are their sum.
//!     pub struct Uniform {
//!         /// The number of features.
//!         d: usize = 10,
//!     }
//! }
//!
//! impl Generator for Uniform {
//!     fn sizes(&self) -> Result<Sizes> {
//!         Ok(Sizes::new(50, 50, self.d))
//!     }
//!
//!     fn inputs(&self, side: Side, draws: &Draws) -> Result<Mat<f64>> {
//!         let mut random = draws.stream(if side == Side::Train { "training rows" } else { "test rows" });
//!         Ok(Mat::from_fn(50, self.d, |_, _| random.uniform()))
//!     }
//!
//!     fn labels(&self, _: Side, inputs: MatRef<'_, f64>, _: &Draws) -> Result<Vec<f64>> {
//!         Ok(inputs.row_iter().map(|row| row.sum()).collect())
//!     }
//! }
//!
//! register!("uniform", Uniform);
//!
//! conformance::check(&Uniform::default()).unwrap();
//! ```

pub mod conformance;
mod declaration;
mod draws;
#[doc(hidden)]
pub mod host;

pub use declaration::{Declaration, Part};
pub use draws::Draws;
pub use faer;
use faer::{Mat, MatRef};
#[doc(hidden)]
pub use linkme;
/// [`options!`] needs this name in scope.
pub use subspan_projection;
pub use subspan_projection::{Auto, Error, MatrixFile, Random, Result, options, rand, schemars, serde};

/// One of the sets of rows of a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Side {
    /// The rows that a model learns from.
    Train,
    /// The rows that a model predicts.
    Test,
    /// Unlabelled rows like the test rows, on which a projection may be built. See [`Sizes::with_reference_rows`].
    Reference,
}

impl Side {
    const ALL: [Side; 3] = [Side::Train, Side::Test, Side::Reference];
}

/// The sizes of a generator's problems.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    train_rows: usize,
    test_rows: usize,
    reference_rows: usize,
    features: usize,
}

impl Sizes {
    /// The sizes of a problem with n training rows, m test rows and d features.
    pub fn new(train_rows: usize, test_rows: usize, features: usize) -> Sizes {
        Sizes { train_rows, test_rows, reference_rows: 0, features }
    }

    /// Adds this many reference rows. Only a generator that has some is asked for [`Side::Reference`].
    #[must_use]
    pub fn with_reference_rows(self, reference_rows: usize) -> Sizes {
        Sizes { reference_rows, ..self }
    }

    /// The number of rows on one side.
    pub fn rows(&self, side: Side) -> usize {
        match side {
            Side::Train => self.train_rows,
            Side::Test => self.test_rows,
            Side::Reference => self.reference_rows,
        }
    }

    /// The number of features, d.
    pub fn features(&self) -> usize {
        self.features
    }
}

/// A way to make regression problems.
pub trait Generator: Send + Sync {
    /// The sizes of the problems, with n, m and d at least 1. This is called before any work, so refuse bad options
    /// here, with [`Error::option`].
    fn sizes(&self) -> Result<Sizes>;

    /// One side's finite inputs, rows × d.
    fn inputs(&self, side: Side, draws: &Draws) -> Result<Mat<f64>>;

    /// A finite label for each row of those `inputs`.
    fn labels(&self, side: Side, inputs: MatRef<'_, f64>, draws: &Draws) -> Result<Vec<f64>>;

    /// Which parts of a problem subspan may make once and share, given the options. By default none is shared.
    fn declaration(&self) -> Declaration {
        Declaration::new()
    }

    /// Fills in the options whose defaults depend on others, so that a run records them.
    fn complete(&mut self) {}

    /// The files that the options name. subspan loads and checksums them before it asks for the sizes.
    fn files(&mut self) -> Vec<&mut MatrixFile> {
        Vec::new()
    }
}

/// Makes a generator known to subspan under a kind: a letter, then letters, digits, `_` or `-`.
///
/// A program gets the generator by naming its crate, as in `use my_generator as _;`. The type is usually declared with
/// [`options!`].
#[macro_export]
macro_rules! register {
    ($kind:expr, $generator:ty $(,)?) => {
        const _: () = {
            #[$crate::linkme::distributed_slice($crate::host::GENERATORS)]
            #[linkme(crate = $crate::linkme)]
            static REGISTRATION: $crate::host::Registration =
                $crate::host::registration::<$generator>($kind, ::core::module_path!());
        };
    };
}

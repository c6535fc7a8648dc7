//! A projection, ready to give bases.

use std::fmt;

use subspan_projection::host::{Problem, Stream};
use subspan_projection::{Basis, Projection};

use super::{Error, Result};

/// A projection with its options and its seed.
///
/// ```
/// let random = subspan::Method::with_options("gaussian", "scale = 'raw'")?.seed(7);
/// assert!(subspan::Method::named("no-such-kind").is_err());
/// # Ok::<(), subspan::Error>(())
/// ```
pub struct Method {
    projection: Box<dyn Projection>,
    kind: String,
    seed: u64,
}

impl Method {
    /// A built-in or linked projection, such as `"pca"` or `"optimal"`, with its default options.
    pub fn named(kind: &str) -> Result<Method> {
        Method::with_options(kind, "")
    }

    /// The same with options, written as in an experiment file. Files that they name are not loaded.
    pub fn with_options(kind: &str, options: &str) -> Result<Method> {
        let registry = crate::built_in::registry().map_err(Error::of)?;
        let kinds = Vec::from_iter(registry.entries().iter().map(|entry| entry.kind())).join(", ");
        let registration =
            registry.find(kind).ok_or_else(|| Error(format!("unknown kind \"{kind}\"; the choices are {kinds}")))?;
        let configured =
            registration.configure(subspan_results::parse_table(options).map_err(Error::of)?).map_err(Error::of)?;
        Ok(Method { projection: configured.projection, kind: kind.into(), seed: 0 })
    }

    /// A projection of your own, registered or not.
    ///
    /// ```
    /// use subspan::projection::{self as subspan_projection, Basis, Declaration, Projection, Random, Result, View};
    ///
    /// subspan_projection::options! {
    ///     struct FirstAxes {}
    /// }
    ///
    /// impl Projection for FirstAxes {
    ///     fn declaration(&self) -> Declaration {
    ///         Declaration::new().nested()
    ///     }
    ///
    ///     fn basis(&self, view: &View<'_>, k: usize, _: &mut Random) -> Result<Basis> {
    ///         Ok(Basis::identity(view.features(), k))
    ///     }
    /// }
    ///
    /// let method = subspan::Method::custom(FirstAxes::default());
    /// ```
    pub fn custom(projection: impl Projection + 'static) -> Method {
        Method { projection: Box::new(projection), kind: "custom".into(), seed: 0 }
    }

    /// Sets the seed, which is 0 at first. A named projection draws as in the first trial of an experiment with it.
    #[must_use]
    pub fn seed(self, seed: u64) -> Method {
        Method { seed, ..self }
    }

    pub(super) fn basis(&self, problem: &Problem, k: usize) -> Result<Basis> {
        let d = problem.shape(k).features();
        if !(1..=d).contains(&k) {
            return Err(Error(format!("k is {k}; give 1 to d = {d}")));
        }
        let random = Stream::of_projection(self.seed, &self.kind).random(0);
        problem
            .basis(self.projection.as_ref(), k, random)
            .map_err(|fault| Error(format!("projection \"{}\": {fault}", self.kind)))
    }
}

impl fmt::Debug for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Method").field("kind", &self.kind).field("seed", &self.seed).finish_non_exhaustive()
    }
}

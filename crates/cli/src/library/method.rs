//! A projection, ready to give bases.

use std::fmt;

use subspan_engine::{ProjectionSpec, Registry};
use subspan_projection::host::{Configured, Entry};
use subspan_projection::{Projection, schemars};

use super::shared::Shared;
use super::{Error, ErrorKind, Result};

/// A projection with its options and its seed.
///
/// ```
/// let random = subspan::Method::with_options("gaussian", "scale = 'raw'")?.seed(7);
/// assert!(subspan::Method::named("no-such-kind").is_err());
/// # Ok::<(), subspan::Error>(())
/// ```
#[derive(Clone)]
pub struct Method {
    pub(super) projection: Shared,
    pub(super) spec: ProjectionSpec,
    is_custom: bool,
    pub(super) seed: u64,
}

impl Method {
    /// A built-in or linked projection, such as `"pca"`, with its default options; or an alias, such as `"optimal-train"`.
    pub fn named(kind: &str) -> Result<Method> {
        Method::with_options(kind, "")
    }

    /// A built-in or linked projection with options, which are TOML text as in an experiment file.
    ///
    /// Files that the options name are loaded only by [`Compare`](crate::Compare) and [`Model::fit`](crate::Model::fit).
    pub fn with_options(kind: &str, options: &str) -> Result<Method> {
        let registry = crate::built_in::registry().map_err(Error::of)?;
        let in_kind = |error: subspan_message::Error| Error::of(error.preceded_by(format!("\"{kind}\": ")));
        let mut spec = ProjectionSpec::named(kind, &registry).map_err(in_kind)?;
        spec.options
            .extend(subspan_results::parse_table(options).map_err(|problem| Error::new(ErrorKind::Setting, problem))?);
        let configured = spec.configured(&registry).map_err(in_kind)?;
        Ok(Method { projection: Shared::new(configured.plugin), spec, is_custom: false, seed: 0 })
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
        let spec = ProjectionSpec { kind: "custom".into(), ..ProjectionSpec::default() };
        Method { projection: Shared::new(Box::new(projection)), spec, is_custom: true, seed: 0 }
    }

    /// Sets the seed, which is 0 by default. A named projection then draws the same random numbers as in the first
    /// trial of an experiment with that seed.
    #[must_use]
    pub fn seed(self, seed: u64) -> Method {
        Method { seed, ..self }
    }

    /// Sets its name in results: a letter, then letters, digits, `_` or `-`. The default is its kind, or `custom`.
    #[must_use]
    pub fn label(mut self, label: &str) -> Method {
        self.spec.label = Some(label.into());
        self
    }

    /// The `[[projection]]` that stands for this method. A custom method is first added to `registry` as a new kind.
    pub(super) fn to_spec(&self, registry: &mut Registry) -> Result<ProjectionSpec> {
        if !self.is_custom {
            return Ok(self.spec.clone());
        }
        let kind = format!("custom-{}", registry.projections.entries().count());
        self.register(&kind, registry)?;
        let (label, stream) = (Some(self.spec.label().into()), Some(self.spec.stream().into()));
        Ok(ProjectionSpec { kind, label, stream, ..ProjectionSpec::default() })
    }

    /// Adds itself to `registry` as a kind without options.
    pub(super) fn register(&self, kind: &str, registry: &mut Registry) -> Result<()> {
        let shared = self.projection.clone();
        let configure =
            move |options| Ok(Configured { plugin: Box::new(shared.clone()) as Box<dyn Projection>, options });
        let entry = <Entry>::new(kind, "the program", schemars::Schema::default(), configure);
        registry.projections.insert(entry).map_err(|error| Error::new(ErrorKind::Setting, error))
    }
}

impl fmt::Debug for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Method")
            .field("kind", &self.spec.kind)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}

//! A projection, ready to give bases.

use std::fmt;
use std::sync::Arc;

use subspan_core::GivenProblem;
use subspan_engine::Registry;
use subspan_engine::{ProjectionSpec, explain, projection_error};
use subspan_projection::host::{self, Configured, Entry, Stream};
use subspan_projection::{Basis, Declaration, Projection, Random, Shape, View, schemars};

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
    projection: Shared,
    spec: ProjectionSpec,
    is_custom: bool,
    pub(super) seed: u64,
}

impl Method {
    /// A built-in or linked projection, such as `"pca"`, with its default options; or an alias, such as `"optimal-train"`.
    pub fn named(kind: &str) -> Result<Method> {
        Method::with_options(kind, "")
    }

    /// The same with options, written as in an experiment file.
    ///
    /// Files that they name are loaded only by [`Compare`](crate::Compare) and [`Model::fit`](crate::Model::fit).
    pub fn with_options(kind: &str, options: &str) -> Result<Method> {
        let registry = crate::built_in::registry().map_err(Error::of)?;
        let in_kind = |error: subspan_message::Error| Error::of(error.preceded_by(format!("\"{kind}\": ")));
        let mut spec = ProjectionSpec::named(kind, &registry).map_err(in_kind)?;
        spec.options
            .extend(subspan_results::parse_table(options).map_err(|problem| Error::new(ErrorKind::Setting, problem))?);
        let entry = registry
            .projections
            .find(&spec.kind)
            .ok_or_else(|| Error::new(ErrorKind::Setting, format!("unknown kind \"{kind}\"")))?;
        let configured = entry.configure(spec.options.clone()).map_err(|error| {
            in_kind(subspan_message::Error::setting(&error.key, format!("{}: {}", error.key, explain(&error))))
        })?;
        Ok(Method { projection: Shared(configured.plugin.into()), spec, is_custom: false, seed: 0 })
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
        Method { projection: Shared(Arc::new(projection)), spec, is_custom: true, seed: 0 }
    }

    /// Sets the seed, which is 0 at first. A named projection draws as in the first trial of an experiment with it.
    #[must_use]
    pub fn seed(self, seed: u64) -> Method {
        Method { seed, ..self }
    }

    /// Sets its name in results: a letter, then letters, digits, `_` or `-`. It is the kind at first, or `custom`.
    #[must_use]
    pub fn label(mut self, label: &str) -> Method {
        self.spec.label = Some(label.into());
        self
    }

    pub(super) fn basis(&self, problem: &GivenProblem, k: usize) -> Result<Basis> {
        let d = host::shape_of(problem, k).features();
        if !(1..=d).contains(&k) {
            return Err(Error::of(
                subspan_message::Error::setting("k", format!("k is {k}")).remedy(format!("give 1 to d = {d}")),
            ));
        }
        let random = Stream::of_projection(self.seed, self.spec.stream()).random(0);
        host::basis(problem, &self.projection, k, random)
            .map_err(|fault| Error::of(projection_error(self.spec.label(), fault)))
    }

    /// Itself as a projection of an experiment. A custom one is added to `registry`, under a kind of its own.
    pub(super) fn enlist(&self, registry: &mut Registry) -> Result<ProjectionSpec> {
        if !self.is_custom {
            return Ok(self.spec.clone());
        }
        let kind = format!("custom-{}", registry.projections.entries().len());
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

/// A projection that several owners call.
#[derive(Clone)]
struct Shared(Arc<dyn Projection>);

impl Projection for Shared {
    fn declaration(&self) -> Declaration {
        self.0.declaration()
    }

    fn basis(&self, view: &View<'_>, k: usize, random: &mut Random) -> subspan_projection::Result<Basis> {
        self.0.basis(view, k, random)
    }

    fn check(&self, shape: &Shape) -> subspan_projection::Result<()> {
        self.0.check(shape)
    }

    fn warnings(&self, shape: &Shape) -> Vec<String> {
        self.0.warnings(shape)
    }

    fn memory(&self, shape: &Shape) -> f64 {
        self.0.memory(shape)
    }
}

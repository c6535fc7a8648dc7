//! Projections that are added at run time, and ways to run on them.

use std::sync::Arc;

use subspan_engine::{Execution, Experiment, Observer, Plan, Planner, Registry};
use subspan_message::Result;
use subspan_projection::host::{Configured, Entry};
use subspan_projection::{Basis, Declaration, Projection, Random, View};
use subspan_results::Results;

type Body = dyn Fn(&View<'_>, usize, &mut Random) -> Basis + Send + Sync;

struct Closure(Declaration, Arc<Body>);

impl Projection for Closure {
    fn declaration(&self) -> Declaration {
        self.0
    }

    fn basis(&self, view: &View<'_>, k: usize, random: &mut Random) -> subspan_projection::Result<Basis> {
        Ok(self.1(view, k, random))
    }
}

pub fn entry(
    kind: &str,
    declaration: Declaration,
    body: impl Fn(&View<'_>, usize, &mut Random) -> Basis + Send + Sync + 'static,
) -> Entry {
    let body: Arc<Body> = Arc::new(body);
    <Entry>::new(kind, "the test", Default::default(), move |options| {
        Ok(Configured { plugin: Box::new(Closure(declaration, body.clone())), options })
    })
}

/// `first` and `last` keep k coordinate axes, from either end. `signs` is random.
pub fn registry() -> Registry {
    let (mut registry, nested) = (Registry::new(Default::default()).unwrap(), Declaration::new().nested());
    let entries = [
        entry("first", nested, |view, k, _| Basis::identity(view.features(), k)),
        entry("last", nested, |view, k, _| Basis::identity(view.features(), k).reverse_rows().to_owned()),
        entry("signs", Declaration::new().random(), |view, k, random| {
            Basis::from_fn(view.features(), k, |_, _| random.sign())
        }),
    ];
    entries.into_iter().for_each(|entry| registry.projections.insert(entry).unwrap());
    registry
}

pub fn experiment(keys: &str) -> Experiment {
    Experiment::from_table(keys.parse().unwrap()).unwrap()
}

pub fn plan(keys: &str) -> Result<Plan> {
    Planner::new(&registry()).plan(&experiment(keys))
}

pub struct Silent;

impl Observer for Silent {}

pub fn run(plan: &Plan, threads: usize) -> Results {
    plan.run(Execution { threads, observer: &Silent, journal: None }, "7.7").unwrap()
}

#[track_caller]
pub fn assert_close(got: f64, expected: f64) {
    assert!((got - expected).abs() <= 1e-12 * (1.0 + expected.abs()), "got {got}, expected {expected}");
}

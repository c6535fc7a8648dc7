//! The checks that every projection should pass.
//!
//! | Name | Holds when |
//! |---|---|
//! | `runs` | An ordinary problem gives a basis, with no error or panic. |
//! | `shape` | The basis is d×k. |
//! | `finite` | No entry is infinite or NaN. |
//! | `same-seed` | The same seed and problem give the same basis, whichever other k are asked for. |
//! | `k-one`, `k-equals-d` | The smallest and the largest k give a basis. |
//! | `wide` | A problem with fewer rows than features gives a basis at every k. |
//! | `rank-deficient` | A problem with repeated and zero features gives a basis at every k. |
//! | `nested` | If declared, a basis is the first columns of a larger one. |
//! | `deterministic` | The seed changes the basis if, and only if, `random` is declared. |
//! | `reads` | The projection reads everything that it declares, and nothing else. |

use std::sync::atomic::Ordering;

use faer::{Mat, MatRef};
use subspan_core::{Dataset, GivenProblem, Mean, Sds};

pub use crate::failures::Failures;
use crate::host::{self, Fault, Read, Stream};
use crate::{Basis, Declaration, Projection};

/// The number of features in every problem of the checks, for options that must match it.
pub const FEATURES: usize = 8;

/// The k of the ordinary problem.
const ORDINARY_K: usize = 3;

/// How far columns may differ when they are computed beside others, relative to the largest entry.
const TOLERANCE: f64 = 1e-8;

impl Failures {
    /// Records a fault. One that breaks a named rule counts against that rule, and any other against the `check` that
    /// met it.
    fn add(&mut self, check: &'static str, fault: &Fault) {
        let name = match fault {
            Fault::Undeclared(_) => "reads",
            Fault::UndeclaredRandomness(_) => "deterministic",
            Fault::Size(_) if check == "runs" => "shape",
            Fault::NotFinite if check == "runs" => "finite",
            _ => check,
        };
        if !self.names().any(|failed| failed == name) {
            self.0.push((name, fault.to_string()));
        }
    }
}

/// Runs every check on a projection with these options.
pub fn check(projection: &dyn Projection) -> Result<(), Failures> {
    let mut failures = Failures(Vec::new());
    match Subject::new(projection) {
        Err(fault) => failures.add("runs", &fault),
        Ok(subject) => {
            let outcomes = [
                ("same-seed", subject.same_seed()),
                ("k-one", subject.bases(&subject.ordinary, &[1], 0).map(drop)),
                ("k-equals-d", subject.bases(&subject.ordinary, &[FEATURES], 0).map(drop)),
                ("wide", subject.at_inner_ks(problem(4, |_| {}))),
                ("rank-deficient", subject.at_inner_ks(problem(20, make_deficient))),
                ("nested", subject.nesting()),
                ("deterministic", subject.randomness()),
                ("reads", subject.reads()),
            ];
            for (name, outcome) in outcomes {
                outcome.unwrap_or_else(|fault| failures.add(name, &fault));
            }
        }
    }
    host::failures(failures.0)
}

fn problem(rows: usize, edit: fn(&mut Mat<f64>)) -> Result<GivenProblem, Fault> {
    let mut random = Stream::new(0, "conformance").random(0);
    let mut inputs = |rows| Mat::from_fn(rows, FEATURES, |_, j| random.normal() / (1.0 + 0.3 * j as f64));
    let (mut train, test) = (inputs(rows), inputs(3));
    edit(&mut train);
    let labels = (0..rows).map(|i| train.row(i).sum() + 0.5 * random.normal()).collect();
    let reference = Mat::from_fn(5, FEATURES, |_, _| random.normal());
    let build = || {
        let train = Dataset::new(train)?.with_labels(labels)?;
        let problem = GivenProblem::new(train, Dataset::new(test)?, Sds::new(0.5, 1.5)?, Mean::Projected);
        Ok(problem.with_reference(Some(Dataset::new(reference)?)))
    };
    build().map_err(Fault::Problem)
}

fn make_deficient(inputs: &mut Mat<f64>) {
    for i in 0..inputs.nrows() {
        (inputs[(i, 1)], inputs[(i, 4)], inputs[(i, 6)]) = (0.0, inputs[(i, 0)], inputs[(i, 2)] - inputs[(i, 3)]);
    }
}

fn is_close(basis: &Basis, other: MatRef<'_, f64>) -> bool {
    (basis - other).norm_max() <= TOLERANCE * other.norm_max()
}

fn require(holds: bool, reason: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault::Failed(reason.into())) }
}

struct Subject<'a> {
    projection: &'a dyn Projection,
    declaration: Declaration,
    ordinary: GivenProblem,
    /// The reads of every basis so far.
    used: std::cell::Cell<u8>,
}

impl<'a> Subject<'a> {
    fn new(projection: &'a dyn Projection) -> Result<Self, Fault> {
        let declaration = host::guard(|| projection.declaration())?;
        let subject = Subject { projection, declaration, ordinary: problem(20, |_| {})?, used: 0.into() };
        subject.bases(&subject.ordinary, &[ORDINARY_K], 0)?;
        Ok(subject)
    }

    /// A basis for each k, from one view, as a run asks for them.
    fn bases(&self, problem: &GivenProblem, ks: &[usize], seed: u64) -> Result<Vec<Basis>, Fault> {
        let shape = host::shape_of(problem, ks.iter().copied().max().unwrap_or(1));
        host::guard(|| self.projection.check(&shape))??;
        let (view, stream) = (host::view(problem, shape, self.declaration), Stream::new(seed, "projection"));
        let bases = ks.iter().map(|&k| host::draw(self.projection, &view, k, stream.random(0))).collect();
        self.used.update(|used| used | view.used.load(Ordering::Relaxed));
        bases
    }

    /// k = 1 and k = d have their own checks, so a fault there is left to them.
    fn at_inner_ks(&self, problem: Result<GivenProblem, Fault>) -> Result<(), Fault> {
        let works = |k: &usize| (2..FEATURES).contains(k) || self.bases(&self.ordinary, &[*k], 0).is_ok();
        self.bases(&problem?, &Vec::from_iter((1..=FEATURES).filter(works)), 0).map(drop)
    }

    fn same_seed(&self) -> Result<(), Fault> {
        let (rising, falling) = (self.bases(&self.ordinary, &[2, 5], 0)?, self.bases(&self.ordinary, &[5, 2], 0)?);
        let (_, source) = self.declaration.language.randomness();
        let reason = format!("the same seed gave two bases; keep no state, and draw only from `{source}`");
        require(rising.iter().eq(falling.iter().rev()), &reason)?;
        let alone = self.bases(&self.ordinary, &[2], 0)?.remove(0);
        require(is_close(&alone, rising[0].as_ref()), "its basis for k = 2 depends on the largest k that is asked for")
    }

    fn nesting(&self) -> Result<(), Fault> {
        if !self.declaration.nested {
            return Ok(());
        }
        let largest = self.bases(&self.ordinary, &[FEATURES - 1], 0)?.remove(0);
        (2..FEATURES - 1).try_for_each(|k| {
            let reason = format!("it declares `nested`, but its basis for k = {k} is not the start of a larger one");
            require(is_close(&self.bases(&self.ordinary, &[k], 0)?[0], largest.subcols(0, k)), &reason)
        })
    }

    fn randomness(&self) -> Result<(), Fault> {
        let bases =
            (0..8).map(|seed| self.bases(&self.ordinary, &[ORDINARY_K], seed)).collect::<Result<Vec<_>, _>>()?;
        match (self.declaration.random, bases.iter().any(|basis| *basis != bases[0])) {
            (true, varies) => require(varies, "it declares `random`, but no seed changes its basis"),
            (false, varies) => {
                require(!varies, "its basis changes from seed to seed, but it does not declare `random`")
            }
        }
    }

    fn reads(&self) -> Result<(), Fault> {
        Read::ALL.into_iter().try_for_each(|read| {
            let (spelt, declared) = (self.declaration.language.spelling_of(read), host::reads(self.declaration, read));
            let reason = if declared { "declares it and never uses it" } else { "uses it without declaring it" };
            require(declared == (self.used.get() & read as u8 != 0), &format!("{spelt}: the projection {reason}"))
        })
    }
}

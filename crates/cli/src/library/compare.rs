//! Ranks projections on a user's data.

use subspan_engine::{Planner, USUAL_TOLERANCE, Values, check_tolerance, comparison_threads, usual_projections};
use subspan_message::Notices;

use super::{Control, Data, Error, ErrorKind, Method, Result, Results, Settings};
use crate::built_in::{USUAL, registry};

/// Ranks projections on your data, with the defaults and the numbers of `subspan compare`. It writes no files.
///
/// ```
/// use subspan::{Compare, Data, faer::Mat};
///
/// let x = Mat::from_fn(60, 4, |i, j| ((i * i + 1) as f64 * (j + 2) as f64).sin());
/// let y: Vec<f64> = (0..60).map(|i| 3.0 * x[(i, 2)] + 0.1 * (i as f64).cos()).collect();
/// let verdict = Compare::new(Data::matrices(x.as_ref(), &y)).run()?;
/// assert_eq!(verdict.ranking(1).unwrap()[0], "optimal");
/// assert!(verdict.suggested_k("optimal") <= verdict.suggested_k("pca"));
/// # Ok::<(), subspan::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Compare {
    data: Data,
    methods: Vec<Method>,
    ks: Option<Vec<usize>>,
    trials: Option<u64>,
    seed: u64,
    tolerance: f64,
    settings: Settings,
}

impl Compare {
    /// A comparison on `data` with the default settings. If `data` has no test rows, a random fifth of the rows is
    /// held out.
    pub fn new(data: Data) -> Compare {
        let (methods, ks, trials, seed, settings) = Default::default();
        Compare { data, methods, ks, trials, seed, tolerance: USUAL_TOLERANCE, settings }
    }

    /// Adds a projection to rank. If none is added, the defaults of `subspan compare` and any linked plugins are ranked.
    pub fn method(mut self, method: Method) -> Compare {
        self.methods.push(method);
        self
    }

    /// Sets the subspace sizes to try.
    pub fn k(self, ks: impl IntoIterator<Item = usize>) -> Compare {
        Compare { ks: Some(ks.into_iter().collect()), ..self }
    }

    /// Sets the number of draws of each random projection.
    pub fn trials(self, trials: u64) -> Compare {
        Compare { trials: Some(trials), ..self }
    }

    /// Sets the seed of a fractional split and of every random projection. The methods' own seeds are not used.
    pub fn seed(self, seed: u64) -> Compare {
        Compare { seed, ..self }
    }

    /// Sets the largest `kl_pointwise`, in nats per row, at which a subspace counts as faithful. The default is 0.01.
    pub fn tolerance(self, tolerance: f64) -> Compare {
        Compare { tolerance, ..self }
    }

    /// Sets the model's settings, such as the sds of the noise and the prior.
    pub fn settings(self, settings: Settings) -> Compare {
        Compare { settings, ..self }
    }

    /// Runs on all cores.
    pub fn run(&self) -> Result<Verdict> {
        self.run_with(&Control::new())
    }

    /// Runs with a limit on the threads, with progress, or with a way to cancel.
    pub fn run_with(&self, control: &Control<'_>) -> Result<Verdict> {
        check_tolerance(self.tolerance).map_err(Error::of)?;
        let (mut registry, mut notices) = (registry().map_err(Error::of)?, Notices::default());
        let projections = match self.methods.is_empty() {
            true => usual_projections(&USUAL, self.data.has_reference(), &registry, &mut notices),
            false => self.methods.iter().map(|method| method.to_spec(&mut registry)).collect::<Result<_>>()?,
        };
        let mut experiment = self.data.experiment(projections, &self.settings)?;
        (experiment.k, experiment.trials, experiment.seed) =
            (self.ks.clone().map(Values::of_sizes), self.trials, self.seed);
        experiment.tolerance = Some(self.tolerance).filter(|&tolerance| tolerance != USUAL_TOLERANCE);
        let mut planner = Planner::new(&registry);
        let experiment = planner.complete_comparison(experiment, &mut notices).map_err(Error::located)?;
        let plan = planner.plan(&experiment).map_err(Error::located)?;
        let results = control.run(&plan, comparison_threads(&plan, control.most_threads())).map_err(Error::located)?;
        let inner = results
            .verdict
            .clone()
            .ok_or_else(|| Error::new(ErrorKind::Setting, "the comparison has no single answer"))?;
        Ok(Verdict { inner, results: Results::of_run(results, &plan, &notices) })
    }
}

/// Which projection to pick, and how small k can be.
#[derive(Clone, Debug)]
pub struct Verdict {
    inner: subspan_results::Verdict,
    results: Results,
}

impl Verdict {
    /// The projections' labels at `k`, the lowest `kl` first. `None` if that k was not tried.
    pub fn ranking(&self, k: usize) -> Option<Vec<&str>> {
        let ranking = self.inner.rankings.iter().find(|ranking| ranking.k == k)?;
        Some(ranking.labels.iter().map(String::as_str).collect())
    }

    /// A projection's smallest k, of those tried, whose `kl_pointwise` is within the tolerance.
    pub fn suggested_k(&self, projection: &str) -> Option<usize> {
        self.inner.suggestions.iter().find(|suggestion| suggestion.label == projection)?.k
    }

    /// The floor: a lower bound on the `kl` of every subspace with `k` dimensions. `None` if that k was not tried.
    pub fn floor(&self, k: usize) -> Option<f64> {
        Some(self.results.value(self.results.projections().first()?, "kl_floor", k)?.mean())
    }

    /// A projection and a k that predict the test labels clearly better than the full model does.
    ///
    /// If there is one, the full model is poor, so a low `kl` does not mean good predictions.
    pub fn better_than_full(&self) -> Option<(&str, usize)> {
        self.inner.rival.as_ref().map(|rival| (rival.label.as_str(), rival.k))
    }

    /// The projection that is within the tolerance at the smallest k, and that k. If none is within it, the nearest.
    ///
    /// Projections that read the test inputs are left out, since a deployed model would not have those.
    pub fn most_faithful(&self) -> Option<(&str, usize)> {
        self.inner.faithful.as_ref().map(|choice| (choice.label.as_str(), choice.k))
    }

    /// The projection and the k with the lowest RMSE. `None` without test labels.
    ///
    /// Projections that read the test inputs are left out, since a deployed model would not have those.
    pub fn most_accurate(&self) -> Option<(&str, usize)> {
        self.inner.accurate.as_ref().map(|choice| (choice.label.as_str(), choice.k))
    }

    /// Whether the 95% intervals clearly cover too few test labels.
    ///
    /// A comparison scores uncalibrated intervals. A [`Model`](crate::Model) calibrates its intervals by default.
    pub fn has_narrow_intervals(&self) -> bool {
        self.inner.narrow.is_some()
    }

    /// Every number that was measured.
    pub fn results(&self) -> &Results {
        &self.results
    }
}

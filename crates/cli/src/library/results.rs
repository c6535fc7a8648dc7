//! The numbers of a run.

use std::path::{Path, PathBuf};

use subspan_engine::Plan;
use subspan_message::{Notices, Voice};
use subspan_results::{Metric, Row, check_folder, write_folder};

use super::error::worded;
use super::{Error, Result};

/// The results of a run: a mean over trials for each sweep point, k, projection and metric.
#[derive(Clone, Debug)]
pub struct Results {
    inner: subspan_results::Results,
    notes: Vec<String>,
    warnings: Vec<String>,
    input_paths: Vec<PathBuf>,
}

impl Results {
    pub(super) fn of_run(inner: subspan_results::Results, plan: &Plan, notices: &Notices) -> Results {
        Results {
            warnings: inner.worded_warnings(Voice::Keys),
            inner,
            notes: worded(notices, false),
            input_paths: plan.input_paths().to_vec(),
        }
    }

    /// Opens a results folder.
    pub fn load(dir: impl AsRef<Path>) -> Result<Results> {
        let inner = subspan_results::Results::open(dir.as_ref()).map_err(Error::of)?;
        Ok(Results { warnings: inner.worded_warnings(Voice::Keys), inner, notes: Vec::new(), input_paths: Vec::new() })
    }

    /// Writes a results folder. Without the feature `figures` it has no figures or page, and `subspan plot` adds them.
    pub fn save(&self, dir: impl AsRef<Path>) -> Result<()> {
        let (dir, figures) = (dir.as_ref(), self.inner.figures().map_err(Error::of)?);
        check_folder(dir, &self.inner.outline, &figures, &self.input_paths).map_err(Error::of)?;
        #[cfg(feature = "figures")]
        let drawn = subspan_report::draw(&self.inner, &figures).map_err(Error::of)?.files;
        #[cfg(not(feature = "figures"))]
        let drawn = Vec::new();
        write_folder(dir, &self.inner, &drawn).map_err(Error::of)
    }

    /// The subspace sizes, ascending.
    pub fn ks(&self) -> &[usize] {
        &self.inner.outline.ks
    }

    /// The projections' labels, in the experiment's order.
    pub fn projections(&self) -> Vec<&str> {
        self.inner.outline.projections.iter().map(|projection| projection.label.as_str()).collect()
    }

    /// The labels of any other methods that Python's `against=` ranked. Their values are the same whatever `k` is.
    pub fn others(&self) -> Vec<&str> {
        self.inner.outline.others.iter().map(|other| other.label.as_str()).collect()
    }

    /// The names of the metrics that were measured.
    pub fn metrics(&self) -> Vec<&str> {
        self.inner.outline.metrics.iter().map(|metric| metric.name()).collect()
    }

    /// Each sweep point in words, such as `data.delta = 2`. Without a sweep there is one point, whose text is empty.
    pub fn points(&self) -> Vec<String> {
        (0..self.inner.outline.points()).map(|point| self.inner.outline.describe(point)).collect()
    }

    /// A projection's `metric` at `k`. `None` if that was not measured, or if a sweep makes it ambiguous.
    ///
    /// The label `"full"` gives the full model's held-out scores, whatever `k` is.
    pub fn value(&self, projection: &str, metric: &str, k: usize) -> Option<Estimate> {
        self.value_at(0, projection, metric, k).filter(|_| self.inner.outline.points() == 1)
    }

    /// A projection's `metric` at `k`, at the sweep point with this index in [`points`](Self::points).
    pub fn value_at(&self, point: usize, projection: &str, metric: &str, k: usize) -> Option<Estimate> {
        self.row(point, projection, metric, k).map(|row| Estimate { mean: row.mean, se: row.se })
    }

    /// The trials' values behind [`value_at`](Self::value_at). `None` unless the experiment has `keep_trials = true`.
    pub fn trials_at(&self, point: usize, projection: &str, metric: &str, k: usize) -> Option<&[f64]> {
        Some(&self.row(point, projection, metric, k)?.trials[..]).filter(|trials| !trials.is_empty())
    }

    fn row(&self, point: usize, projection: &str, metric: &str, k: usize) -> Option<&Row> {
        self.inner.find(point, k, projection, Metric::from_name(metric)?)
    }

    /// The sweep points that failed and so have no values: each one's index in [`points`](Self::points), and its
    /// first error.
    pub fn failures(&self) -> Vec<(usize, &str)> {
        self.inner.failures.iter().map(|failed| (failed.point, failed.message.as_str())).collect()
    }

    /// The sds of the noise and the prior that were estimated at a sweep `point`. `None` unless they were estimated
    /// once for all of its trials.
    pub fn fitted_sds(&self, point: usize) -> Option<(f64, f64)> {
        self.inner.fits.iter().find(|fit| fit.point == point).map(|fit| (fit.noise_sd, fit.prior_sd))
    }

    /// The run's warnings: reasons why its numbers may mislead.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Notes on what the run detected in the data or left out. A results folder does not keep these.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

/// A mean over trials.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    mean: f64,
    se: Option<f64>,
}

impl Estimate {
    /// The mean.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// Its standard error: 0 when nothing is random, and `None` after one random trial.
    pub fn se(&self) -> Option<f64> {
        self.se
    }
}

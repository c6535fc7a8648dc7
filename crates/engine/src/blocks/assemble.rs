//! Joins blocks, in the order of their indices, into results.

use std::collections::BTreeMap;

use subspan_results::{FailedPoint, Fit, NO_K, Results, Row, Subject, Timings};

use super::{Fitted, Job, Series, TrialBlock};
use crate::warnings::{coverage_warning, sweep_warnings};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    /// Chan, Golub and LeVeque's update.
    fn join(self, other: Moments) -> Moments {
        if self.count == 0.0 {
            return other;
        }
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        let squares = self.squares + other.squares + gap * gap * (self.count * other.count / count);
        Moments { count, mean: self.mean + gap * (other.count / count), squares }
    }
}

/// Results in the making.
pub struct Assembly<'a> {
    job: &'a Job,
    series: Vec<Series>,
    /// The moments of each row of the results, and then of each group.
    moments: Vec<Moments>,
    random: Vec<bool>,
    fits: Vec<Fitted>,
    seconds: f64,
    /// Each row's value in every trial, if the trials are kept.
    trials: Vec<Vec<f64>>,
    /// The first failure of each sweep point.
    failures: BTreeMap<usize, FailedPoint>,
    first_error: Option<Error>,
}

fn damaged() -> Error {
    Error::data("the saved blocks do not fit their experiment").remedy("run it afresh")
}

impl<'a> Assembly<'a> {
    /// An assembly of `job` that has no block yet.
    pub fn new(job: &'a Job) -> Self {
        let (series, points) = (Vec::from_iter(Series::all(&job.outline)), job.outline.points());
        let moments = vec![Moments::default(); points * series.len() * job.outline.group_trials.len()];
        Assembly {
            job,
            moments,
            random: vec![false; points * series.len()],
            fits: vec![Fitted::default(); points],
            seconds: 0.0,
            trials: vec![Vec::new(); points * series.len()],
            failures: BTreeMap::new(),
            first_error: None,
            series,
        }
    }

    /// Takes the next block. The order decides the last digits, so it must be that of the indices.
    pub fn add(&mut self, block: &TrialBlock) -> Result<()> {
        let (groups, cells) = (self.job.outline.group_trials.len(), block.fits.len() * self.series.len());
        let fits = self
            .fits
            .get_mut(block.first_point..)
            .and_then(|fits| fits.get_mut(..block.fits.len()))
            .ok_or_else(damaged)?;
        if block.group >= groups
            || block.means.len() != cells
            || block.squares.len() != cells
            || block.random.len() > cells
            || block.values.len() > block.fits.len()
            || block.failures.iter().any(|failed| failed.point >= self.job.outline.points())
        {
            return Err(damaged());
        }
        for (total, fit) in fits.iter_mut().zip(&block.fits) {
            total.join(fit);
        }
        let first_row = block.first_point * self.series.len();
        for (cell, (&mean, &squares)) in block.means.iter().zip(&block.squares).enumerate() {
            let moments = &mut self.moments[(first_row + cell) * groups + block.group];
            *moments = moments.join(Moments { count: block.trials as f64, mean, squares });
        }
        self.random[first_row..][..block.random.len()].copy_from_slice(&block.random);
        self.seconds += block.seconds;
        for (rows, values) in self.trials[first_row..].chunks_mut(self.series.len()).zip(&block.values) {
            for trial in values.chunks(rows.len()) {
                rows.iter_mut().zip(trial).for_each(|(row, &value)| row.push(value));
            }
        }
        self.add_failures(block)
    }

    /// Once every point has failed, there is nothing left to wait for.
    fn add_failures(&mut self, block: &TrialBlock) -> Result<()> {
        if self.failures.is_empty() {
            self.first_error.clone_from(&block.error);
        }
        for failed in &block.failures {
            self.failures.entry(failed.point).or_insert_with(|| failed.clone());
        }
        let Some(first) = self.failures.values().next().filter(|_| self.failures.len() == self.fits.len()) else {
            return Ok(());
        };
        Err(self.first_error.take().unwrap_or_else(|| Error::new(ErrorKind::Numerical, &first.message)))
    }

    /// The results. `seconds` is the trials' wall-clock time, if one process ran them all. Otherwise the blocks' times
    /// are summed.
    pub fn finish(mut self, program_version: &str, seconds: Option<f64>) -> Result<Results> {
        let (job, outline) = (self.job, &self.job.outline);
        let mut rows = Vec::with_capacity(self.trials.len());
        for (index, groups) in self.moments.chunks(outline.group_trials.len()).enumerate() {
            let (point, series) = (index / self.series.len(), self.series[index % self.series.len()]);
            let (k, trials) = (outline.ks_at(point)[series.k], std::mem::take(&mut self.trials[index]));
            let k = match series.owner {
                _ if self.failures.contains_key(&point) => continue,
                Subject::Projection(index) if !outline.has_rows(index, k, series.metric) => continue,
                Subject::Other(_) => NO_K,
                Subject::Full => job.features[point],
                _ => k,
            };
            if groups.iter().zip(&outline.group_trials).any(|(group, &trials)| group.count != trials as f64)
                || trials.len() as u64 != if outline.keeps_trials { outline.trials } else { 0 }
            {
                return Err(damaged());
            }
            let Moments { count, mean, squares } = groups.iter().copied().fold(Moments::default(), Moments::join);
            if !(mean.is_finite() && squares.is_finite()) {
                return Err(subspan_core::numerical_error("the mean or the spread of a score"));
            }
            let se = if outline.trials > 1 {
                Some((squares / (count - 1.0) / count).sqrt())
            } else {
                (!self.random[index]).then_some(0.0)
            };
            let (groups, projection) =
                (groups.iter().map(|group| group.mean).collect(), series.owner.label(outline).into());
            rows.push(Row { point, k, projection, metric: series.metric, mean, se, groups, trials });
        }
        self.failures.keys().for_each(|&point| self.fits[point] = Fitted::default());
        let fit =
            |(point, fit): (usize, &Fitted)| fit.sds.map(|(noise_sd, prior_sd)| Fit { point, noise_sd, prior_sd });
        let mut results = Results {
            rows,
            failures: self.failures.into_values().collect(),
            fits: self.fits.iter().enumerate().filter_map(fit).collect(),
            warnings: [job.warnings.clone(), sweep_warnings(&self.fits, outline, !job.inputs.is_empty())].concat(),
            outline: outline.clone(),
            experiment: job.experiment.clone(),
            program_version: program_version.into(),
            inputs: job.inputs.clone(),
            plugins: job.plugins.clone(),
            verdict: None,
            timings: Timings { plan_seconds: job.plan_seconds, trial_seconds: seconds.unwrap_or(self.seconds) },
        };
        results.verdict = job.question.as_ref().and_then(|question| question.verdict(&results));
        // A verdict's own warning of narrow intervals says enough.
        if results.verdict.as_ref().is_none_or(|verdict| verdict.narrow.is_none() && !verdict.is_network) {
            results.warnings.extend(coverage_warning(&results, &job.test_labels));
        }
        Ok(results)
    }
}

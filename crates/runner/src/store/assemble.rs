//! Joins blocks, in the order of their indices, into results.

use subspan_core::Evidence;
use subspan_results::{FULL_LABEL, Fit, PAPER_LABEL, Results, Row, Timings};

use super::{Block, Fitted, Job, Owner, Series};
use crate::plan::at_point;
use crate::{Error, Result};

/// The most sweep points that get a warning of their own.
const MOST_WARNINGS: usize = 4;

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

pub(crate) struct Assembly<'a> {
    job: &'a Job,
    series: Vec<Series>,
    /// For each row, then each group.
    moments: Vec<Moments>,
    random: Vec<bool>,
    fits: Vec<Fitted>,
    seconds: f64,
}

fn damaged() -> Error {
    Error::data("the saved blocks do not fit their experiment; run it again with --fresh")
}

impl<'a> Assembly<'a> {
    pub fn new(job: &'a Job) -> Self {
        let (series, points) = (Series::all(&job.outline), job.outline.points());
        let moments = vec![Moments::default(); points * series.len() * job.outline.group_trials.len()];
        Assembly {
            job,
            moments,
            random: vec![false; points * series.len()],
            fits: vec![Fitted::default(); points],
            seconds: 0.0,
            series,
        }
    }

    pub fn add(&mut self, block: &Block) -> Result<()> {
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
        {
            return Err(damaged());
        }
        for (total, fit) in fits.iter_mut().zip(&block.fits) {
            total.sds = fit.sds;
            total.noise_vanishes += fit.noise_vanishes;
            total.prior_vanishes += fit.prior_vanishes;
        }
        let first_row = block.first_point * self.series.len();
        for (cell, (&mean, &squares)) in block.means.iter().zip(&block.squares).enumerate() {
            let moments = &mut self.moments[(first_row + cell) * groups + block.group];
            *moments = moments.join(Moments { count: block.trials as f64, mean, squares });
        }
        self.random[first_row..][..block.random.len()].copy_from_slice(&block.random);
        self.seconds += block.seconds;
        Ok(())
    }

    /// `seconds` is the trials' wall-clock time, if one process ran them all. Otherwise the blocks' times are summed.
    pub fn finish(self, program_version: &str, seconds: Option<f64>) -> Result<Results> {
        let (job, outline) = (self.job, &self.job.outline);
        let row = |(index, groups): (usize, &[Moments])| {
            if groups.iter().zip(&outline.group_trials).any(|(group, &trials)| group.count != trials as f64) {
                return Err(damaged());
            }
            let (point, series) = (index / self.series.len(), self.series[index % self.series.len()]);
            let (k, projection) = match series.owner {
                Owner::Projection(index) => (outline.ks[series.k], outline.projections[index].label.as_str()),
                Owner::Paper => (outline.ks[series.k], PAPER_LABEL),
                Owner::Full => (job.features[point], FULL_LABEL),
            };
            let Moments { count, mean, squares } = groups.iter().copied().fold(Moments::default(), Moments::join);
            if !(mean.is_finite() && squares.is_finite()) {
                return Err(subspan_core::beyond_floats("the mean or the spread of a score"));
            }
            let se = if outline.trials > 1 {
                Some((squares / (count - 1.0) / count).sqrt())
            } else {
                (!self.random[index]).then_some(0.0)
            };
            let groups = groups.iter().map(|group| group.mean).collect();
            Ok(Row { point, k, projection: projection.into(), metric: series.metric, mean, se, groups })
        };
        let fit =
            |(point, fit): (usize, &Fitted)| fit.sds.map(|(noise_sd, prior_sd)| Fit { point, noise_sd, prior_sd });
        Ok(Results {
            rows: self.moments.chunks(outline.group_trials.len()).enumerate().map(row).collect::<Result<_>>()?,
            fits: self.fits.iter().enumerate().filter_map(fit).collect(),
            warnings: [job.warnings.clone(), self.warnings()].concat(),
            outline: outline.clone(),
            experiment: job.experiment.clone(),
            program_version: program_version.into(),
            inputs: job.inputs.clone(),
            timings: Timings { plan_seconds: job.plan_seconds, trial_seconds: seconds.unwrap_or(self.seconds) },
        })
    }

    fn warnings(&self) -> Vec<String> {
        let outline = &self.job.outline;
        let mut warnings = Vec::new();
        for (point, fit) in self.fits.iter().enumerate() {
            warnings.extend(
                describe(fit, outline.trials, !self.job.inputs.is_empty())
                    .map(|warning| warning + &at_point(outline, point)),
            );
        }
        if warnings.len() > MOST_WARNINGS {
            let more = warnings.split_off(MOST_WARNINGS - 1).len();
            warnings.push(format!("the evidence has no finite maximum in {more} more cases at other sweep points"));
        }
        warnings
    }
}

fn describe(fit: &Fitted, trials: u64, has_files: bool) -> impl Iterator<Item = String> {
    let cause = match has_files {
        true => {
            "the features fit the labels exactly, because there are more features than rows or some give the label away \
             (--drop those)"
        }
        false => {
            "the features fit the labels exactly, because there are more features than rows or the labels have no noise"
        }
    };
    let noise = ("noise", "rms(y)/100", cause);
    let prior = ("prior", "noise_sd/‖X‖₂", "the labels look like pure noise to these features");
    let cases =
        [(fit.noise_vanishes, fit.sds.map(|sds| sds.0), noise), (fit.prior_vanishes, fit.sds.map(|sds| sds.1), prior)];
    cases.into_iter().filter(|(count, ..)| *count > 0).map(move |(count, value, (sd, rule, cause))| {
        let taken = value.map_or(format!(" in {count} of {trials} trials"), |value| format!(" = {value:.4e}"));
        format!(
            "the evidence has no finite maximum: it is highest as {sd}_sd → 0, so {sd}_sd = {rule}{taken} was taken. \
             Likely cause: {cause}. The divergences depend on this choice; make it yourself with --{sd}-sd or model.{sd}_sd"
        )
    })
}

/// What a user must know about one fit of the sds.
pub fn evidence_warnings(evidence: &Evidence) -> Vec<String> {
    let mut fit = Fitted::default();
    fit.add(evidence, true);
    describe(&fit, 1, true).collect()
}

//! An experiment of one projection and one k, read as a request to fit a model.

use std::path::PathBuf;

use subspan_core::{GivenProblem, HeldOut, RowSource};
use subspan_data::{Loaded, Prepared};
use subspan_generators::{Draws, Sizes, files};
use subspan_message::{Notices, counted, key, text};
use subspan_projection::host::{self, Fault, Read};

use super::draft::{DATA, Draft, FIRST_PROJECTION, MODEL};
use super::findings::Findings;
use super::memory::{Footprint, check_limit};
use super::planner::check_k;
use super::projections::{blame, warn_of_unread_reference};
use super::question::{repeat_notice, repeats_pca};
use super::validation::{Fitter, simplest_within_one_error};
use super::{Configured, Planner, PointModel, machine};
use crate::compare::note_assumptions;
use crate::experiment::{Experiment, Values};
use crate::narrow::is_too_narrow;
use crate::warnings::rounding_warning;
use crate::{Error, ErrorKind, Model, Result, activity, evidence_warnings, projection_error};

const USUAL_FOLDS: usize = 10;

/// The largest k that a cross-validation tries.
const MOST_K: usize = 50;

/// With fewer rows for each feature, a model's own training rows say little about its intervals.
const MANY_ROWS: usize = 20;

/// The multiplications in one factorisation up to which folds run side by side, and so up to which a model's intervals
/// are checked by a few folds without being asked.
const QUICK_WORK: f64 = 5e8;
const QUICK_FOLDS: usize = 5;

/// What to learn from a cross-validation of the training rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct FitOptions {
    /// Whether to scale the predictive sds to the cross-validated errors.
    pub calibrates: bool,
    /// Whether to choose k, in place of the experiment's.
    pub chooses_k: bool,
}

/// A fitted model, and what fitting it brought to light.
pub struct Fit {
    /// Its basis is that of the experiment's first trial.
    pub model: Model,
    /// The number of rows that it was fitted on.
    pub train_rows: usize,
    /// The number of folds, and their pooled scores before any calibration, if they were asked for.
    pub cross_validated: Option<(usize, HeldOut)>,
    /// The largest k that was tried, if the cross-validation chose k.
    pub largest_tried: Option<usize>,
    /// Its scores on the test rows, if those have labels.
    pub held_out: Option<HeldOut>,
    /// What was detected, left out or stood in.
    pub notices: Notices,
    /// The files and folders that were read.
    pub input_paths: Vec<PathBuf>,
}

impl Planner<'_> {
    /// For data of kind `files`. Without test rows, the training rows stand in for them.
    pub fn fit(&self, experiment: &Experiment, asked: FitOptions) -> Result<Fit> {
        let k = if asked.chooses_k { Some(Values::of_sizes([1])) } else { experiment.k.clone() };
        let Draft { ks, root, mut named, sweep, .. } =
            Draft::new(&Experiment { k, ..experiment.clone() }, self.registry)?;
        if !experiment.sweep.is_empty() || ks.len() > 1 || named.len() > 1 {
            return Err(Error::new(ErrorKind::Setting, "a model has one projection, one k and no sweep")
                .remedy("use `compare` to try several"));
        }
        let only = |section: usize| sweep.sections[section].unswept();
        let (data, variant, named) = (only(DATA), only(FIRST_PROJECTION), &mut named[0]);
        let (settings, mut findings) = (PointModel::new(&only(MODEL), true)?.0, Findings::default());
        let projection = &named.configure(&variant, experiment.seed, &root, &mut findings)?;
        let (kind, label) = (&named.info.kind, &named.info.label);
        let blame = &|fault| match fault {
            Fault::Option { .. } => blame(&variant, label, fault),
            _ => projection_error(label, fault),
        };

        let draws = Draws::new(experiment.seed, 0);
        let (options, Loaded { train, test, reference, preparation, pool, notices, files }) =
            super::tables::load(&data, &root, experiment.seed, &self.activity)?;
        findings.add(&notices, &files)?;
        let (Findings { mut notices, locations: input_paths, .. }, rows) =
            (findings, Prepared { train, test, reference, preparation });
        if rows.test.is_none() && host::reads(projection.declaration, Read::TestInputs) {
            notices.note(format!("there are no test rows, so {kind} is built on the training inputs"));
        } else if repeats_pca(kind, &projection.options, settings.mean) {
            notices.note(repeat_notice(label));
        }
        note_assumptions(experiment, &mut notices);
        if rows.reference.is_some() {
            warn_of_unread_reference(std::slice::from_ref(named), &mut notices);
        }

        let (n, d) = (rows.train.count(), rows.train.width());
        let is_validated = asked.calibrates || asked.chooses_k || options.cv.is_some();
        let folds =
            options.cv.unwrap_or(if is_validated { USUAL_FOLDS } else { QUICK_FOLDS }.min(pool.most_folds()).max(2));
        let ks = if asked.chooses_k { ks_to_try(projection, &rows, folds) } else { ks };
        let shape = check_size(&rows, projection, ks[ks.len() - 1], experiment.memory_gb)?;
        projection.check(&shape, rows.reference.is_some(), label, &mut notices).map_err(blame)?;

        let fitter =
            Fitter { projection, settings, most_bytes: experiment.memory_gb * 1e9, activity: &self.activity, blame };
        let (problem, evidence) = self.activity.during(activity::EVIDENCE, || fitter.problem(&rows))?;
        evidence_warnings(&evidence).into_iter().for_each(|warning| notices.warn(warning));
        let is_quick = (n * d) as f64 * n.min(d) as f64 <= QUICK_WORK;
        let cross_validate = || {
            let drawn = files::draw_folds(&pool, folds, &draws)?;
            self.activity
                .during("cross-validating", || fitter.cross_validate(&drawn, &ks, rows.test.is_some(), is_quick))
        };
        let curve = match is_validated {
            true => Some(cross_validate()?),
            // Nobody asked for this check, so a fold that cannot be fitted is no error.
            false => (is_quick && n < MANY_ROWS * d).then(cross_validate).and_then(Result::ok),
        };
        let by_errors = curve.as_deref().map_or(0, simplest_within_one_error);
        // The training rows say nothing of how much variance a model needs at shifted rows.
        let by_reference = match asked.chooses_k && host::reads(projection.declaration, Read::ReferenceInputs) {
            true => fitter.faithful_at_reference(&problem, &ks, &mut notices)?,
            false => 0,
        };
        let chosen = by_errors.max(by_reference);
        let by_folds = curve.map(|curve| curve[chosen]);

        let draw = || host::basis(&problem, projection.projection.as_ref(), ks[chosen], projection.stream.random(0));
        let basis = self.activity.during(&format!("building the basis of {label}"), draw).map_err(blame)?;
        let has_test_labels = rows.test.as_ref().is_some_and(RowSource::has_labels);
        let mut model =
            self.activity.during("fitting the model", || Model::new(&problem, basis, label, rows.preparation))?;
        if let Some(warning) = rounding_warning(problem.train().gram_error(evidence.sds)?, true) {
            notices.warn(warning);
        }
        if let Some(scores) = by_folds.filter(|_| asked.calibrates) {
            model = model.calibrated(scores.fitting_sd)?;
        }
        let held_out = has_test_labels.then(|| model.score(problem.test())).transpose()?;
        warn_if_narrow(&model, &problem, held_out, by_folds, &mut notices)?;
        let (cross_validated, largest_tried) =
            (by_folds.filter(|_| is_validated).map(|scores| (folds, scores)), ks.last().copied());
        let largest_tried = largest_tried.filter(|_| asked.chooses_k && chosen == by_errors);
        let model = model.protecting(&input_paths);
        Ok(Fit { model, train_rows: n, cross_validated, largest_tried, held_out, notices, input_paths })
    }
}

fn shape(rows: &Prepared, k: usize) -> subspan_projection::Shape {
    host::shape(rows.train.count(), rows.test.as_ref().unwrap_or(&rows.train).count(), rows.train.width(), k)
}

/// Every k that the features, a fold's training rows and the projection allow.
fn ks_to_try(projection: &Configured, rows: &Prepared, folds: usize) -> Vec<usize> {
    let (n, d) = (rows.train.count(), rows.train.width());
    let most = MOST_K.min(d).min((n - n.div_ceil(folds)).saturating_sub(1));
    let suits = |&k: &usize| host::guard(|| projection.projection.check(&shape(rows, k)).is_ok()).unwrap_or(false);
    (1..=(1..=most).rev().find(suits).unwrap_or(1)).collect()
}

fn check_size(rows: &Prepared, projection: &Configured, k: usize, memory_gb: f64) -> Result<subspan_projection::Shape> {
    check_k(k, rows.train.width())?;
    let others = [rows.test.as_ref(), rows.reference.as_ref()];
    let sizes = Sizes {
        n: rows.train.count(),
        m: others.iter().flatten().map(|rows| rows.count()).sum(),
        d: rows.train.width(),
    };
    let bytes = Footprint::of_fit(sizes, files::holding([Some(&rows.train), others[0], others[1]]), projection, k)
        .peak(1, 1, 1, 0);
    check_limit(bytes, memory_gb).and_then(|()| machine::check(bytes))?;
    Ok(shape(rows, k))
}

fn warn_if_narrow(
    model: &Model,
    problem: &GivenProblem,
    held_out: Option<HeldOut>,
    by_folds: Option<HeldOut>,
    notices: &mut Notices,
) -> Result<()> {
    let is_narrow = |scores: &HeldOut| is_too_narrow(scores.coverage, scores.count);
    let too_narrow = |scores: HeldOut, rows: &str| {
        format!(
            "the 95% intervals are too narrow: they cover {:.0}% of the {}",
            100.0 * scores.coverage,
            counted(scores.count, rows)
        )
    };
    if model.calibrated_noise_sd().is_some() {
        if let Some(scores) = held_out.filter(is_narrow) {
            notices.warn(
                too_narrow(scores, "test label")
                    + ". Calibration on the training rows cannot allow for a shift in the test rows",
            );
        }
        return Ok(());
    }
    let (own, called) = match (held_out.filter(is_narrow), by_folds) {
        (Some(scores), _) => (scores, "test label"),
        (None, Some(scores)) => (scores, "cross-validated training label"),
        (None, None) => (model.score(problem.train())?, "training label"),
    };
    if is_narrow(&own) {
        notices.warn(text!(
            "{}; {} widens them to fit cross-validated errors",
            too_narrow(own, called),
            key("calibrate")
        ));
    }
    Ok(())
}

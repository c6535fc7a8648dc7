//! An experiment of one projection and one k, read as a request to fit a model.

mod fitter;
mod folds;
mod mode;
mod one_error;
mod room;
mod slips;
mod tuning;
mod validation;

use std::sync::Arc;

use fitter::Fitter;
use subspan_core::{FullVariance, HeldOut};
use subspan_data::{Cohort, DataOptions, Preparation};
use subspan_message::Notices;
use subspan_projection::host::{self, Fault, Read};
pub use tuning::Tuned;

use crate::compare::note_assumptions;
use crate::experiment::{Experiment, Values};
use crate::plan::draft::{DATA, Draft, FIRST_PROJECTION, MODEL};
use crate::plan::findings::Findings;
use crate::plan::projections::{blame, warn_of_unread_reference};
use crate::plan::question::{repeat_notice, repeats_pca};
use crate::plan::{Configured, Planner, PointModel};
use crate::{Activity, Error, ErrorKind, Model, Result, Target, projection_error};

/// Where a model's k comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Size {
    /// The experiment.
    Given,
    /// The smallest within one standard error of the lowest cross-validated error.
    Auto,
    /// The smallest that predicts as the full model does, once that model's prior is tuned for accuracy.
    #[default]
    Best,
}

/// Where a model's sds come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variance {
    /// Its own posterior in the subspace.
    Subspace,
    /// The full model, if there is room for that.
    Full,
}

/// How to fit, beyond what the experiment says. Its default is that of every front.
#[derive(Clone, Copy, Debug, Default)]
pub struct FitOptions {
    /// Whether to scale the predictive sds to the errors on held-out rows. By default they are scaled, and a table that
    /// does not allow it gets a warning. With `Some(true)` such a table is refused.
    pub calibrates: Option<bool>,
    /// Where k comes from.
    pub size: Size,
    /// By default the full variance, wherever it fits.
    pub variance: Option<Variance>,
}

impl FitOptions {
    fn tries_to_calibrate(self) -> bool {
        self.calibrates != Some(false)
    }
}

/// A fitted model, and what fitting it brought to light.
pub struct Fit {
    /// The model. Its bases are those of the experiment's first trial.
    pub model: Model,
    /// A report for each target.
    pub reports: Vec<Report>,
    /// What was detected, left out or stood in.
    pub notices: Notices,
}

/// The rows whose errors a model was judged and calibrated by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorSource {
    /// The rows that so many folds held out.
    Folds(usize),
    /// The model's own training rows, which are very many for each feature.
    TrainingRows,
}

/// How one target's model was chosen, and how it did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    /// The number of rows that the model was fitted on.
    pub train_rows: usize,
    /// The model's scores before any calibration, if they were asked for.
    pub validated: Option<(ErrorSource, HeldOut)>,
    /// The largest k that was tried, if the one-standard-error rule chose k.
    pub largest_tried: Option<usize>,
    /// What tuning found, for [`Size::Best`].
    pub tuned: Option<Tuned>,
    /// The model's scores on the test rows, if those have labels.
    pub held_out: Option<HeldOut>,
}

/// All that the fits of a table's targets have in common.
#[derive(Clone, Copy)]
struct Request<'a> {
    asked: FitOptions,
    /// The k of [`Size::Given`].
    k: usize,
    /// The variance that was asked for, if there is room for it.
    variance: Variance,
    settings: PointModel,
    data: &'a DataOptions,
    /// The name of each target.
    targets: &'a [String],
    projection: &'a Configured,
    label: &'a str,
    /// Words a fault of the projection.
    blame: &'a (dyn Fn(Fault) -> Error + Sync),
    seed: u64,
    memory_gb: f64,
    activity: &'a Activity,
}

/// What one cohort adds to the model.
struct FittedCohort {
    preparation: Preparation,
    full: Option<Arc<FullVariance>>,
    targets: Vec<(Target, Report)>,
}

impl Request<'_> {
    /// What goes before a message about one of several targets.
    fn lead(&self, target: usize) -> String {
        if self.targets.len() > 1 { format!("{}: ", self.targets[target]) } else { String::new() }
    }

    fn fit_cohort(&self, mut cohort: Cohort, targets: &[usize], notices: &mut Notices) -> Result<FittedCohort> {
        if self.asked.size == Size::Best {
            cohort.pool = cohort.pool.with_copies_together()?;
        }
        let fitter = Fitter::new(*self, &cohort, notices)?;
        let fit_target = |(place, &target): (usize, &usize)| {
            self.activity.check()?;
            let (lead, mut target_notices) = (self.lead(target), Notices::default());
            let fitted = fitter.fit(place, &mut target_notices).map_err(|error| error.preceded_by(lead.as_str()));
            notices.join(&target_notices.preceded_by(&lead));
            fitted
        };
        let targets = targets.iter().enumerate().map(fit_target).collect::<Result<_>>()?;
        let full = fitter.full_variance(&fitter.all)?.cloned();
        drop(fitter);
        Ok(FittedCohort { preparation: cohort.rows.preparation, full, targets })
    }
}

impl Planner<'_> {
    /// Fits a model on data of the kind `files`. Without test rows, the training rows stand in for them.
    pub fn fit(&self, experiment: &Experiment, asked: FitOptions) -> Result<Fit> {
        let k = if asked.size == Size::Given { experiment.k.clone() } else { Some(Values::of_sizes([1])) };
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

        let (&Experiment { seed, memory_gb, .. }, activity) = (experiment, &self.activity);
        let (data, loaded) = &crate::plan::tables::load(&data, settings.weighting(), &root, seed, activity)?;
        findings.add(&loaded.notices, &loaded.files)?;
        let Findings { mut notices, locations: input_paths, .. } = findings;
        if loaded.test.is_none() && host::reads(projection.declaration, Read::TestInputs) {
            notices.note(format!("there are no test rows, so {kind} is built on the training inputs"));
        } else if repeats_pca(kind, &projection.options, settings.mean) {
            notices.note(repeat_notice(label));
        }
        note_assumptions(experiment, &mut notices);
        if loaded.reference.is_some() {
            warn_of_unread_reference(std::slice::from_ref(named), &mut notices);
        }

        let (cohorts, columns) = (loaded.cohorts()?, &loaded.preparation.columns);
        let count = loaded.preparation.label_means().len();
        let targets = &Vec::from_iter((0..count).map(|target| columns.target_called(target)));
        let variance =
            mode::variance_that_fits(asked.variance, (&loaded.train, cohorts.targets.len()), memory_gb, &mut notices);
        let request = Request {
            asked,
            k: ks[0],
            variance,
            settings,
            data,
            targets,
            projection,
            label,
            blame,
            seed,
            memory_gb,
            activity,
        };
        let (mut preparations, mut full, mut fitted) = (Vec::new(), Vec::new(), Vec::new());
        for (index, targets) in cohorts.targets.iter().enumerate() {
            let cohort = cohorts.collect(index).map_err(|error| error.preceded_by(request.lead(targets[0])))?;
            let of_cohort = request.fit_cohort(cohort, targets, &mut notices)?;
            preparations.push(of_cohort.preparation);
            full.extend(of_cohort.full);
            fitted.extend(targets.iter().zip(of_cohort.targets));
        }
        fitted.sort_by_key(|(target, _)| **target);
        let (targets, reports) = fitted.into_iter().map(|(_, of_target)| of_target).unzip();
        let preparation = Preparation::joined(columns.clone(), preparations, &cohorts.targets);
        let model = Model { projection: label.clone(), preparation, targets, full, input_paths: Vec::new() };
        Ok(Fit { model: model.protecting(&input_paths), reports, notices })
    }
}

//! Fits one target: chooses its sds and its k, builds its model, and has that validated.

use std::sync::Arc;

use faer::Mat;
use subspan_core::{Evidence, FullVariance, GivenProblem, Lazy, Sds};
use subspan_data::{Cohort, Prepared};
use subspan_generators::Draws;
use subspan_message::{Notices, key, text};
use subspan_projection::host::{self, Read};

use super::folds::{Datasets, FoldDatasets};
use super::mode::{Mode, Pace, Rule};
use super::room::Room;
use super::{Report, Request, Variance};
use crate::model::{Calibration, Curve, Target};
use crate::plan::{Configured, usable_bytes};
use crate::warnings::rounding_warning;
use crate::{Error, ErrorKind, Result, activity, evidence_warnings};

/// The largest k that the one-standard-error rule tries.
const MOST_K: usize = 50;

/// Folds that take no more than this are kept from one step of a fit to the next.
const SMALL_FOLDS_BYTES: f64 = 256e6;

/// How the targets of one cohort are fitted, to all their training rows or to some.
pub(super) struct Fitter<'a> {
    pub request: Request<'a>,
    pub mode: Mode,
    pub room: Room<'a>,
    /// The one k, or those that the one-standard-error rule chooses from.
    pub ks: Vec<usize>,
    pub rows: &'a Prepared,
    pub all: Datasets,
    pub folds: FoldDatasets<'a>,
}

/// A model's sds and k, and what choosing them showed.
pub(super) struct Choice {
    pub sds: Sds,
    pub k: usize,
    pub k_curve: Option<Curve>,
    pub penalty_curve: Option<Curve>,
    /// What this very model's held-out errors say, if that is known already.
    pub calibration: Option<Calibration>,
    pub report: Report,
}

impl Choice {
    pub fn new(sds: Sds, k: usize) -> Choice {
        Choice { sds, k, k_curve: None, penalty_curve: None, calibration: None, report: Report::default() }
    }
}

impl<'a> Fitter<'a> {
    /// Refuses a k that there is no room for, before any work.
    pub fn new(request: Request<'a>, cohort: &'a Cohort, notices: &mut Notices) -> Result<Self> {
        let (Cohort { rows, pool }, mode) = (cohort, Mode::new(&request, cohort));
        let (room, n, count) = (Room::new(&request, rows, mode), rows.train.count(), mode.folds);
        let ks = match mode.rule {
            Rule::OneStandardError => {
                (1..=room.largest_k(MOST_K.min((n - n.div_ceil(count.max(2))).saturating_sub(1)))).collect()
            }
            _ => vec![request.k],
        };
        let largest = ks[ks.len() - 1];
        room.check(largest)?;
        let checked = request.projection.check(&room.shape(largest), rows.reference.is_some(), request.label, notices);
        checked.map_err(request.blame)?;

        let (targets, most_bytes) = (rows.preparation.label_means().len(), request.memory_gb * 1e9);
        let all_folds = count as f64 * (room.footprint(largest).total() + 8.0 * (n * (targets - 1)) as f64);
        let has_room = all_folds <= usable_bytes(request.memory_gb) / 2.0;
        let keeps = has_room && (targets > 1 || all_folds <= SMALL_FOLDS_BYTES);
        let folds = FoldDatasets {
            pool,
            count,
            draws: Draws::new(request.seed, 0),
            most_bytes,
            in_parallel: mode.pace == Pace::Quick || (has_room && !mode.is_factorised),
            activity: request.activity,
            folds: Lazy::default(),
            kept: (0..if keeps { count } else { 0 }).map(|_| Lazy::default()).collect(),
        };
        Ok(Fitter { request, mode, room, ks, rows, all: Datasets::new(rows, most_bytes)?, folds })
    }

    /// Fits one target, which `target` gives by its place in the cohort.
    pub fn fit(&self, target: usize, notices: &mut Notices) -> Result<(Target, Report)> {
        let choice = match self.mode.rule {
            Rule::Given => Ok(Choice::new(self.sds_by_evidence(target, notices)?, self.ks[0])),
            Rule::OneStandardError => self.choose_by_errors(target, self.sds_by_evidence(target, notices)?, notices),
            Rule::Tuned(tuning) => self.tune(target, tuning, notices),
        };
        let choice = choice.map_err(|error: Error| match error.kind() {
            ErrorKind::Data if self.folds.pool.most_folds() < 2 => {
                error.followed_by(text!(". Give a number for {}, which needs no folds", key("k")))
            }
            _ => error,
        })?;
        let (activity, problem) = (self.request.activity, self.problem(&self.all, target, choice.sds));
        let building = format!("building the basis of {}", self.request.label);
        let basis = activity.during(&building, || self.basis(&problem, choice.k))?;
        let mut model = activity.during("fitting the model", || Target::new(&problem, basis))?;
        if let Some(warning) = rounding_warning(problem.train().gram_error(choice.sds)?, true) {
            notices.warn(warning);
        }
        let report = self.validate(&mut model, target, &choice, notices)?;
        (model.k_curve, model.penalty_curve) = (choice.k_curve, choice.penalty_curve);
        Ok((model, Report { train_rows: problem.train().count(), ..report }))
    }

    pub fn problem(&self, rows: &Datasets, target: usize, sds: Sds) -> GivenProblem {
        rows.problem(target, sds, self.request.settings.mean)
    }

    pub fn basis(&self, problem: &GivenProblem, k: usize) -> Result<Mat<f64>> {
        let Configured { projection, stream, .. } = self.request.projection;
        host::basis(problem, projection.as_ref(), k, stream.random(0)).map_err(self.request.blame)
    }

    /// The full variance of some rows, if the model has the full variance.
    pub fn full_variance<'b>(&self, rows: &'b Datasets) -> Result<Option<&'b Arc<FullVariance>>> {
        (self.mode.variance == Variance::Full).then(|| rows.full_variance()).transpose()
    }

    pub fn evidence(&self, rows: &Datasets, target: usize) -> Result<Evidence> {
        self.request.settings.evidence(&rows.train(target), rows.is_centred)
    }

    /// The evidence of all the rows. Copies of rows are fitted exactly too, so they count for no exact fit.
    pub fn evidence_of_all(&self, target: usize) -> Result<Evidence> {
        let mut evidence = self.evidence(&self.all, target)?;
        let unknowns = self.rows.train.width() + usize::from(self.all.is_centred);
        evidence.is_exact_fit = evidence.is_exact_fit && unknowns < self.folds.pool.different_rows()?;
        Ok(evidence)
    }

    fn sds_by_evidence(&self, target: usize, notices: &mut Notices) -> Result<Sds> {
        let mut evidence = self.request.activity.during(activity::EVIDENCE, || self.evidence_of_all(target))?;
        // A vanishing noise is ordinary where features outnumber rows, and the calibration then finds the noise.
        if evidence.noise_vanishes && !evidence.is_exact_fit && self.request.asked.tries_to_calibrate() {
            let only_that = Evidence { prior_vanishes: false, is_blurred: false, ..evidence };
            evidence_warnings(&only_that).into_iter().for_each(|note| notices.note(note));
            evidence.noise_vanishes = false;
        }
        evidence_warnings(&evidence).into_iter().for_each(|warning| notices.warn(warning));
        self.warn_of_copied_label(target, &evidence, notices)?;
        Ok(evidence.sds)
    }

    /// Unless the model sees test rows, no fold shows its test inputs to the projection either.
    pub fn as_seen(&self, fold: &GivenProblem) -> GivenProblem {
        let is_blind = !self.all.has_test_rows() && host::reads(self.request.projection.declaration, Read::TestInputs);
        fold.with_test_rows(if is_blind { fold.train() } else { fold.test() }.clone())
    }
}

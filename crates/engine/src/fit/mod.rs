//! An experiment of one projection and one k, read as a request to fit a model.

mod fitter;
mod folds;
mod route;
mod tuning;

use fitter::Fitter;
use folds::{Tables, Validation};
use route::Route;
use subspan_core::{HeldOut, Lazy};
use subspan_data::{Loaded, Prepared};
use subspan_generators::Draws;
use subspan_message::Notices;
use subspan_projection::host::{self, Fault, Read};
pub use tuning::Tuned;

use crate::compare::note_assumptions;
use crate::experiment::{Experiment, Values};
use crate::plan::draft::{DATA, Draft, FIRST_PROJECTION, MODEL};
use crate::plan::findings::Findings;
use crate::plan::projections::{blame, warn_of_unread_reference};
use crate::plan::question::{repeat_notice, repeats_pca};
use crate::plan::{Planner, PointModel, usable_bytes};
use crate::{Error, ErrorKind, Model, Result, projection_error};

/// The folds that choose k or calibrate; and those in the order of time, of large sparse rows, or of a mere check.
const USUAL_FOLDS: usize = 10;
const FEW_FOLDS: usize = 5;

/// The largest k that the one-standard-error rule tries.
const MOST_K: usize = 50;

/// Folds that take no more than this are kept from one step of a fit to the next.
const SMALL_FOLDS_BYTES: f64 = 256e6;

/// Where a model's k comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Size {
    /// The experiment.
    #[default]
    Given,
    /// The smallest within one standard error of the lowest cross-validated error.
    Auto,
    /// The smallest that predicts as the full model does, once that model's prior is tuned for accuracy.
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

/// How to fit, beyond what the experiment says.
#[derive(Clone, Copy, Debug, Default)]
pub struct FitOptions {
    /// Whether to scale the predictive sds to the cross-validated errors.
    pub calibrates: bool,
    /// Where k comes from.
    pub size: Size,
    /// By default the full variance for [`Size::Best`], and else the subspace's.
    pub variance: Option<Variance>,
}

/// A fitted model, and what fitting it brought to light.
pub struct Fit {
    /// Its bases are those of the experiment's first trial.
    pub model: Model,
    /// The number of rows that it was fitted on.
    pub train_rows: usize,
    /// One for each target.
    pub reports: Vec<Report>,
    /// What was detected, left out or stood in.
    pub notices: Notices,
}

/// How one target's model was chosen, and how it did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    /// The number of folds, and their pooled scores before any calibration, if they were asked for.
    pub cross_validated: Option<(usize, HeldOut)>,
    /// The largest k that was tried, if the one-standard-error rule chose k.
    pub largest_tried: Option<usize>,
    /// For [`Size::Best`].
    pub tuned: Option<Tuned>,
    /// Its scores on the test rows, if those have labels.
    pub held_out: Option<HeldOut>,
}

impl Planner<'_> {
    /// For data of kind `files`. Without test rows, the training rows stand in for them.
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

        let (options, Loaded { train, test, reference, preparation, pool, notices, files }) =
            crate::plan::tables::load(&data, &root, experiment.seed, &self.activity)?;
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

        let route = Route::new((&rows, &options), (projection, settings), asked, experiment.memory_gb, &mut notices);
        let pool = if asked.size == Size::Best { pool.with_copies_together()? } else { pool };
        let is_validated = asked.calibrates || asked.size != Size::Given || options.cv.is_some();
        let needs_few = options.ordered || route.leaves_out || (asked.size == Size::Best && route.is_by_products);
        let usual = if is_validated && !needs_few { USUAL_FOLDS } else { FEW_FOLDS };
        let count = pool.folds_for(options.cv.unwrap_or(usual.min(pool.most_folds()).max(2)));
        let ks = if asked.size == Size::Auto {
            let n = rows.train.total_weight() as usize;
            (1..=route.largest_k(MOST_K.min((n - n.div_ceil(count.max(2))).saturating_sub(1)))).collect()
        } else {
            ks
        };
        let largest = ks[ks.len() - 1];
        route.check(largest)?;
        projection.check(&route.shape(largest), rows.reference.is_some(), label, &mut notices).map_err(blame)?;

        let (targets, most_bytes) = (rows.preparation.label_means().len(), experiment.memory_gb * 1e9);
        let all_folds = count as f64 * route.footprint(largest).total();
        let has_room = all_folds <= usable_bytes(experiment.memory_gb) / 2.0;
        let keeps = has_room && (targets > 1 || all_folds <= SMALL_FOLDS_BYTES);
        let folds = Validation {
            pool: &pool,
            count,
            draws: Draws::new(experiment.seed, 0),
            most_bytes,
            in_parallel: route.is_quick || (has_room && !route.is_factorised),
            activity: &self.activity,
            folds: Lazy::default(),
            kept: (0..if keeps { count } else { 0 }).map(|_| Lazy::default()).collect(),
        };
        let all = Tables::new(&rows, most_bytes)?;
        let fitter = Fitter { route, label, settings, asked, is_validated, ks, all, folds, blame };
        let fit_target = |target: usize| {
            let lead = if targets > 1 {
                format!("{}: ", rows.preparation.columns.target_called(target))
            } else {
                String::new()
            };
            let mut own = Notices::default();
            let fitted = fitter.fit(target, &mut own).map_err(|error| error.preceded_by(lead.as_str()));
            notices.join(&own.preceded_by(&lead));
            fitted
        };
        let (fitted, reports) = (0..targets).map(fit_target).collect::<Result<_>>()?;
        let full = fitter.route.is_full.then(|| fitter.all.full_variance().cloned()).transpose()?;
        let is_new = asked.size == Size::Best || options.weights.is_some() || !pool.is_random();
        let model = Model {
            projection: label.clone(),
            preparation: rows.preparation,
            targets: fitted,
            needs_format_3: is_new || full.is_some() || targets > 1,
            full,
            input_paths: Vec::new(),
        };
        Ok(Fit { model: model.protecting(&input_paths), train_rows: rows.train.count(), reports, notices })
    }
}

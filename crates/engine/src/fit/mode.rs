//! Which way a model is fitted. It is worked out once, from what is asked and from the size of the rows.

use subspan_core::{Mean, is_large};
use subspan_data::{Cohort, Rows};
use subspan_message::{Notices, set, text};
use subspan_projection::host::{self, Read};

use super::{Request, Size, Variance};

/// The folds that choose k or calibrate; and those in the order of time, of slow fits, or of a mere check.
const USUAL_FOLDS: usize = 10;
const FEW_FOLDS: usize = 5;

/// The multiplications in one factorisation up to which a fit is quick.
const QUICK_WORK: f64 = 5e8;

/// With so many rows or groups for each feature, a model's own training rows give its limits.
const MANY_ROWS: usize = 20;

/// With so many rows for each feature, the training errors are within 2% of new rows'. They then calibrate a long
/// table.
const VERY_MANY_ROWS: usize = 50;

/// So many errors give an sd to better than 1%.
pub(super) const AMPLE_ERRORS: usize = 10_000;

/// The full variance's axes go into the model, and so may take only this share of `memory_gb`.
const SHARE_OF_AXES: f64 = 1.0 / 32.0;

/// The share of `memory_gb` that a Gram matrix of sparse rows may take. Its eigenvectors take far longer than all the
/// rest of the fit.
const SHARE_OF_SPARSE_GRAM: f64 = 1.0 / 320.0;

/// What chooses k and the sds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    /// The user gives k, and the evidence the sds.
    Given,
    /// The evidence gives the sds, and k is the smallest within one standard error of the lowest cross-validated error.
    OneStandardError,
    /// The full model's prior is tuned, and k is the smallest that predicts alike.
    Tuned(Tuning),
}

/// How the full model's held-out errors are found at each penalty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tuning {
    /// Each row is left out in turn, in closed form.
    EachRow,
    /// By the spectrum of each fold.
    Folds,
    /// In folds of large sparse rows, which go without their spectrum.
    FoldsByProducts,
}

/// Where the chosen model's errors come from, unless choosing it showed them already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Validation {
    /// The model is refitted in every fold, since the user asked for those folds.
    AllFolds,
    /// The model is refitted in as many folds as its calibration needs.
    EnoughFolds,
    /// The model is refitted only to check its intervals, which nobody asked for. A fold that cannot be fitted is no
    /// error.
    OptionalFolds,
    /// The model is scored on its own training rows.
    TrainingRows,
}

/// What one factorisation of the rows costs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// So little that folds run side by side.
    Quick,
    /// So much that every fold counts.
    Slow,
}

/// How the targets of one cohort are fitted.
#[derive(Clone, Copy)]
pub(super) struct Mode {
    pub rule: Rule,
    pub variance: Variance,
    pub validation: Validation,
    pub pace: Pace,
    /// The number of folds.
    pub folds: usize,
    /// Whether the training rows are so many that they stand for new ones.
    pub is_tall: bool,
    /// Whether the rows are large and sparse, and so cheaper to multiply than to factorise.
    pub suits_products: bool,
    /// Whether the fit needs a QR or a Gram matrix.
    pub is_factorised: bool,
}

fn is_large_and_sparse(train: &Rows) -> bool {
    train.sparse_entries().is_some() && is_large(train.count(), train.width())
}

/// The variance of a model whose targets form so many `cohorts`, each of which has its own axes.
pub(super) fn variance_that_fits(
    asked: Option<Variance>,
    (train, cohorts): (&Rows, usize),
    memory_gb: f64,
    notices: &mut Notices,
) -> Variance {
    let (n, d) = (train.count(), train.width());
    let rank = n.min(d) as f64;
    let of_gram = if is_large_and_sparse(train) { rank / SHARE_OF_SPARSE_GRAM } else { 0.0 };
    let needed_gb = 8.0 * rank * of_gram.max((cohorts * d) as f64 / SHARE_OF_AXES) / 1e9;
    if asked == Some(Variance::Subspace) || needed_gb <= memory_gb {
        return asked.unwrap_or(Variance::Full);
    }
    let notice = text!(
        "the full variance of {n} rows and {d} features needs a `memory_gb` of {}, so the sds are the subspace's, which \
         cannot see a change outside it; {} asks for those",
        needed_gb.ceil(),
        set("variance", "subspace")
    );
    if asked.is_some() {
        notices.warn(notice)
    } else {
        notices.note(notice)
    }
    Variance::Subspace
}

impl Mode {
    pub fn new(request: &Request<'_>, Cohort { rows, pool }: &Cohort) -> Mode {
        let Request { asked, data, settings, variance, .. } = *request;
        let (n, d) = (rows.train.count(), rows.train.width());
        let pace = if (n * d) as f64 * n.min(d) as f64 <= QUICK_WORK { Pace::Quick } else { Pace::Slow };
        let suits_products = is_large_and_sparse(&rows.train) && variance == Variance::Subspace;
        let rule = match asked.size {
            Size::Given => Rule::Given,
            // One row spans one direction at most, which leaves no k to choose.
            _ if n == 1 => Rule::Given,
            Size::Auto => Rule::OneStandardError,
            Size::Best if suits_products => Rule::Tuned(Tuning::FoldsByProducts),
            Size::Best if data.cv.is_some() || data.ordered || data.groups.is_some() => Rule::Tuned(Tuning::Folds),
            Size::Best => Rule::Tuned(Tuning::EachRow),
        };

        let has_rows = |for_each_feature: usize| pool.is_random() && pool.most_folds() >= for_each_feature * d;
        let is_tall = has_rows(MANY_ROWS);
        let validation = match rule {
            _ if data.cv.is_some() => Validation::AllFolds,
            Rule::Given if !asked.tries_to_calibrate() && pace == Pace::Quick && !is_tall => Validation::OptionalFolds,
            Rule::Given if !asked.tries_to_calibrate() => Validation::TrainingRows,
            _ if has_rows(VERY_MANY_ROWS) && pool.most_folds() > AMPLE_ERRORS => Validation::TrainingRows,
            _ => Validation::EnoughFolds,
        };
        let usual = match rule {
            _ if data.ordered => FEW_FOLDS,
            Rule::Given if validation == Validation::EnoughFolds && pace == Pace::Quick => USUAL_FOLDS,
            Rule::OneStandardError | Rule::Tuned(Tuning::Folds) => USUAL_FOLDS,
            Rule::Given | Rule::Tuned(Tuning::EachRow | Tuning::FoldsByProducts) => FEW_FOLDS,
        };
        let folds = pool.folds_for(data.cv.unwrap_or(usual.min(pool.most_folds()).max(2)));

        let needs_full_model = settings.mean == Mean::Full
            || (settings.is_fitted() && asked.size != Size::Best)
            || host::reads(request.projection.declaration, Read::Model);
        let is_factorised = !suits_products || needs_full_model;
        Mode { rule, variance, validation, pace, folds, is_tall, suits_products, is_factorised }
    }

    pub fn is_tuned(&self) -> bool {
        matches!(self.rule, Rule::Tuned(_))
    }
}

//! Which way a model is fitted, by what is asked and what there is room for.

use subspan_core::{Mean, is_large};
use subspan_data::{DataOptions, Prepared};
use subspan_generators::{Holding, Sizes, files};
use subspan_message::{Notices, key, set, text};
use subspan_projection::Shape;
use subspan_projection::host::{self, Read};

use super::{FitOptions, Size, Variance};
use crate::Result;
use crate::plan::memory::{Footprint, check_limit};
use crate::plan::planner::check_k;
use crate::plan::{Configured, PointModel, machine};

/// The multiplications in one factorisation up to which folds run side by side, and so up to which a model's intervals
/// are checked by a few folds without being asked.
const QUICK_WORK: f64 = 5e8;

/// The full variance's axes go into the model, and so may take only this share of `memory_gb`.
const SHARE_OF_AXES: f64 = 1.0 / 32.0;

/// Likewise a Gram matrix of sparse rows, whose eigenvectors take far longer than all the rest of their fit.
const SHARE_OF_SPARSE_GRAM: f64 = 1.0 / 320.0;

pub(super) struct Route<'a> {
    pub projection: &'a Configured,
    /// Its m counts the test rows and the reference rows.
    sizes: Sizes,
    test_rows: usize,
    holding: Holding,
    memory_gb: f64,
    /// Whether the sds are the full model's.
    pub is_full: bool,
    /// Whether the rows are large and sparse, and tuning goes without their spectrum.
    pub is_by_products: bool,
    /// Whether the fit itself needs a QR or a Gram matrix.
    pub is_factorised: bool,
    /// Whether tuning leaves out each row in turn, rather than each fold.
    pub leaves_out: bool,
    pub is_quick: bool,
}

impl<'a> Route<'a> {
    pub fn new(
        (rows, options): (&Prepared, &DataOptions),
        (projection, settings): (&'a Configured, PointModel),
        asked: FitOptions,
        memory_gb: f64,
        notices: &mut Notices,
    ) -> Self {
        let (n, d, others) = (rows.train.count(), rows.train.width(), [rows.test.as_ref(), rows.reference.as_ref()]);
        let (is_sparse, is_best) = (rows.train.sparse_entries().is_some() && is_large(n, d), asked.size == Size::Best);
        let rank = n.min(d) as f64;
        let of_gram = if is_sparse { rank / SHARE_OF_SPARSE_GRAM } else { 0.0 };
        let needed_gb = 8.0 * rank * of_gram.max(d as f64 / SHARE_OF_AXES) / 1e9;
        let mut is_full = asked.variance.map_or(is_best, |variance| variance == Variance::Full);
        if is_full && needed_gb > memory_gb {
            is_full = false;
            notices.warn(text!(
                "the full variance of {n} rows and {d} features needs a `memory_gb` of {}, so the sds are the subspace's, \
                 which cannot see a change outside it; {} asks for those",
                needed_gb.ceil(),
                set("variance", "subspace")
            ));
        }
        let is_by_products = is_sparse && !is_full;
        let needs_full_model = settings.mean == Mean::Full
            || (settings.is_fitted() && !is_best)
            || host::reads(projection.declaration, Read::Model);
        let has_own_folds = options.cv.is_some() || options.ordered || options.groups.is_some();
        Route {
            projection,
            sizes: Sizes { n, m: others.iter().flatten().map(|rows| rows.count()).sum(), d },
            test_rows: others[0].unwrap_or(&rows.train).count(),
            holding: files::holding([Some(&rows.train), others[0], others[1]]),
            memory_gb,
            is_full,
            is_by_products,
            is_factorised: !is_by_products || needs_full_model,
            leaves_out: is_best && !is_by_products && !has_own_folds,
            is_quick: (n * d) as f64 * rank <= QUICK_WORK,
        }
    }

    pub fn shape(&self, k: usize) -> Shape {
        host::shape(self.sizes.n, self.test_rows, self.sizes.d, k)
    }

    pub fn footprint(&self, k: usize) -> Footprint {
        Footprint::of_fit(self.sizes, self.holding, self.projection, k, self.is_factorised)
    }

    /// Refuses a k that the features or the memory do not allow.
    pub fn check(&self, k: usize) -> Result<()> {
        check_k(k, self.sizes.d)?;
        let bytes = self.footprint(k).peak(1, 1, 1, 0);
        check_limit(bytes, self.memory_gb).and_then(|()| machine::check(bytes)).map_err(|error| {
            let [best, noise, prior] = [set("k", "best"), key("model.noise_sd"), key("model.prior_sd")];
            match self.is_by_products && self.is_factorised {
                true => {
                    error.remedy(text!("pls needs no Gram matrix with {}, or with both {} and {}", best, noise, prior))
                }
                false => error,
            }
        })
    }

    /// The largest k up to `most` that the features and the projection allow.
    pub fn largest_k(&self, most: usize) -> usize {
        let projection = &self.projection.projection;
        let suits = |&k: &usize| host::guard(|| projection.check(&self.shape(k)).is_ok()).unwrap_or(false);
        let own = host::guard(|| projection.largest_k()).ok().flatten().unwrap_or(most);
        (1..=most.min(own).min(self.sizes.d)).rev().find(suits).unwrap_or(1)
    }
}

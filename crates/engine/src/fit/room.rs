//! Which sizes of subspace a fit has room for: in its features, in its projection and in memory.

use subspan_data::Prepared;
use subspan_generators::{Holding, Sizes, files};
use subspan_message::{key, set, text};
use subspan_projection::Shape;
use subspan_projection::host;

use super::Request;
use super::mode::Mode;
use crate::Result;
use crate::plan::memory::{Footprint, check_limit};
use crate::plan::planner::check_k;
use crate::plan::{Configured, machine};

pub(super) struct Room<'a> {
    projection: &'a Configured,
    /// The problem's sizes, where m counts the test rows and the reference rows.
    sizes: Sizes,
    test_rows: usize,
    holding: Holding,
    memory_gb: f64,
    mode: Mode,
}

impl<'a> Room<'a> {
    pub fn new(request: &Request<'a>, rows: &Prepared, mode: Mode) -> Self {
        let (n, d, others) = (rows.train.count(), rows.train.width(), [rows.test.as_ref(), rows.reference.as_ref()]);
        Room {
            projection: request.projection,
            sizes: Sizes { n, m: others.iter().flatten().map(|rows| rows.count()).sum(), d },
            test_rows: others[0].unwrap_or(&rows.train).count(),
            holding: files::holding([Some(&rows.train), others[0], others[1]]),
            memory_gb: request.memory_gb,
            mode,
        }
    }

    pub fn shape(&self, k: usize) -> Shape {
        host::shape(self.sizes.n, self.test_rows, self.sizes.d, k)
    }

    pub fn footprint(&self, k: usize) -> Footprint {
        Footprint::of_fit(self.sizes, self.holding, self.projection, k, self.mode.is_factorised)
    }

    /// Refuses a k that the features or the memory do not allow.
    pub fn check(&self, k: usize) -> Result<()> {
        check_k(k, self.sizes.d)?;
        let bytes = self.footprint(k).peak(1, 1, 1, 0);
        check_limit(bytes, self.memory_gb).and_then(|()| machine::check(bytes)).map_err(|error| {
            let [best, noise, prior] = [set("k", "best"), key("model.noise_sd"), key("model.prior_sd")];
            match self.mode.suits_products && self.mode.is_factorised {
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
        let projection_limit = host::guard(|| projection.largest_k()).ok().flatten().unwrap_or(most);
        (1..=most.min(projection_limit).min(self.sizes.d)).rev().find(suits).unwrap_or(1)
    }
}

//! Which way a problem is solved, by its sizes and by the rounding error of each way.
//!
//! Small problems go by QR. Large ones go by products and Gram matrices, which square the condition number. Where that
//! costs too many digits, they go by QR as well, if it can hold them.

use subspan_message::{ErrorKind, key, set, text};

use crate::{Error, GramOf, Result};

/// From this many entries, or this many features, products pay.
const LARGE_ENTRIES: usize = 1 << 22;
const LARGE_WIDTH: usize = 1 << 16;

/// Up to this many features, the factor of many rows is small, and costs nothing beyond its Gram matrix.
const NARROW: usize = 1024;

/// Up to this many entries QR takes seconds, and so is worth two more digits.
const MODEST_ENTRIES: usize = 1 << 25;

/// The multiplications that a QR of sparse rows may take, which is about a minute's worth.
const MOST_SPARSE_WORK: f64 = 1e12;

/// The rounding errors of the variances h from which a Gram matrix gives way to QR or warns, and is refused.
pub const DOUBTFUL_ERROR: f64 = 1e-6;
const USELESS_ERROR: f64 = 1e-2;

/// The rounding error that a Gram matrix may have where QR would be quick.
pub(crate) const HARMLESS_ERROR: f64 = 1e-8;

/// Whether rows of this shape are used through their products.
pub fn is_large(count: usize, width: usize) -> bool {
    width >= LARGE_WIDTH || (count.saturating_mul(width) >= LARGE_ENTRIES && (width > count || width > NARROW))
}

/// The Gram matrix that serves n training rows and m test rows of d features.
pub fn gram_for(n: usize, m: usize, d: usize) -> GramOf {
    if n <= d && m <= d { GramOf::Rows } else { GramOf::Columns }
}

/// About the most bytes that QR holds for n training rows and m test rows of d features, beside the rows themselves.
pub fn qr_bytes(n: usize, m: usize, d: usize) -> f64 {
    let [train, test, span, d] = [n.min(d), m.min(d), d.min(n.saturating_add(m)), d].map(|size| size as f64);
    8.0 * ((3.0 * train + test + 2.0 * span) * d + 6.0 * span * span)
}

/// What decides whether QR can take over.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub n: usize,
    pub m: usize,
    pub d: usize,
    pub is_dense: bool,
    /// A network's rows are gradients, which nobody can standardise.
    pub is_network: bool,
    pub most_bytes: f64,
}

impl Load {
    pub fn suits_qr(self) -> bool {
        let (rows, span) = (self.n + self.m, self.d.min(self.n + self.m));
        let is_modest = span * self.d <= MODEST_ENTRIES && (rows * span) as f64 * self.d as f64 <= MOST_SPARSE_WORK;
        qr_bytes(self.n, self.m, self.d) <= self.most_bytes && (self.is_dense || is_modest)
    }

    /// Whether to go on by a Gram matrix that gives the variances this rounding `error`, rather than by QR.
    pub fn accepts(self, error: f64) -> Result<bool> {
        let tolerated = if self.n * self.d <= MODEST_ENTRIES { HARMLESS_ERROR } else { DOUBTFUL_ERROR };
        if error <= tolerated || (error <= USELESS_ERROR && !self.suits_qr()) {
            return Ok(true);
        } else if self.suits_qr() {
            return Ok(false);
        }
        let size = if error.is_finite() { format!("of about {error:.0e}") } else { "beyond all measure".to_owned() };
        let problem = format!(
            "the rows are too many to hold, and their Gram matrix would give the variances a rounding error {size}"
        );
        let mut remedy = match self.is_network {
            true => text!("use a smaller {}", key("model.prior_sd")),
            false => text!("use {}, or a smaller {}", set("preprocess", "standardize"), key("model.prior_sd")),
        };
        if self.is_dense {
            remedy.push(format!(", or raise `memory_gb` to {:.0}", (qr_bytes(self.n, self.m, self.d) / 1e9).ceil()));
        }
        Err(Error::new(ErrorKind::Numerical, problem).remedy(remedy))
    }
}

#[test]
fn only_a_table_is_advised_to_be_standardised() {
    for is_network in [false, true] {
        let load = Load { n: 5000, m: 10, d: 9000, is_dense: true, is_network, most_bytes: 1.0 };
        let refusal = load.accepts(1.0).unwrap_err();
        assert_eq!(refusal.advice().settings().any(|setting| setting.key == "preprocess"), !is_network);
    }
}

//! The reduced form against the paper's dense equations, 60-digit values and closed forms.

mod axes;
mod dense;
mod evidence;
mod gram_or_qr;
mod large_problems;
mod properties;
mod reference_cases;
mod scaling;
mod support;

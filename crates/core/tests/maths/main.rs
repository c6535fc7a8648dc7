//! The reduced form against the paper's dense equations, 60-digit values and closed forms.

mod axes;
mod cases;
mod dense;
mod evidence;
mod large;
mod properties;
mod scaling;
mod support;
mod switches;

//! What the size of the rows' weights means.

use std::sync::Arc;

use subspan_message::{Error, Result, key, text};

use crate::sink::Tallied;

/// A row of weight w has the noise variance σ²/w, and this says what a weight of 1 is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weighting {
    /// The mean weight, so that multiplying all of them by one number changes nothing.
    #[default]
    Relative,
    /// As it is written, since σ is given for such a row.
    Absolute,
}

impl Weighting {
    /// Rescales the weights of `rows`, which must not be shared yet. Their sums stay as they are, since every use of
    /// those divides the scale out.
    pub(crate) fn apply(self, rows: &mut Tallied) -> Result<()> {
        let store = Arc::get_mut(&mut rows.store).expect("the rows are not shared yet");
        let weights = &mut store.marks.weights;
        if !weights.iter().sum::<f64>().is_finite() {
            let problem = text!("{}: the values of {} are too large to add up", &store.file, key("weights"));
            return Err(Error::setting("weights", problem).remedy("rescale them"));
        } else if self == Weighting::Absolute {
            return Ok(());
        } else if weights.iter().all(|&weight| weight == weights[0]) {
            weights.clear();
        }
        let (total, count) = (weights.iter().sum::<f64>(), weights.len() as f64);
        weights.iter_mut().for_each(|weight| *weight = (*weight / total * count).max(f64::MIN_POSITIVE));
        Ok(())
    }
}

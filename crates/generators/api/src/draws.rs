//! A trial's random numbers.

use subspan_projection::Random;
use subspan_projection::host::Stream;

/// A generator's only source of randomness, in one trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Draws {
    seed: u64,
    trial: u64,
}

impl Draws {
    /// The draws of one `trial`, counted from 0, of an experiment with this `seed`.
    pub fn new(seed: u64, trial: u64) -> Draws {
        Draws { seed, trial }
    }

    /// The random stream of this name, from its start. It is the same for every side and sweep point of the trial.
    ///
    /// Give each purpose a stream of its own, such as `"weights"`, so that no option changes another purpose's draws.
    pub fn stream(&self, name: &str) -> Random {
        Stream::new(self.seed, name).random(self.trial)
    }

    pub(crate) fn in_first_trial(self) -> Draws {
        Draws { trial: 0, ..self }
    }
}

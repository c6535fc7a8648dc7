//! The `countsketch` projection, and the worked example of a plugin.

use subspan_projection::linalg::zeros;
use subspan_projection::{Basis, Declaration, Projection, Random, Result, Scale, View, options, register};

options! {
    /// Deals the features evenly to the columns, in a random order and each with a random sign.
    struct CountSketch {
        /// How the basis is scaled. Only "orthonormal" leaves the prior unchanged.
        scale: Scale = Scale::Orthonormal,
    }
}

impl Projection for CountSketch {
    fn declaration(&self) -> Declaration {
        // Not nested: one more column deals every feature anew.
        Declaration::new().random()
    }

    fn basis(&self, view: &View<'_>, k: usize, random: &mut Random) -> Result<Basis> {
        let mut features: Vec<usize> = (0..view.features()).collect();
        random.shuffle(&mut features);
        let mut raw = zeros(features.len(), k);
        for (turn, feature) in features.into_iter().enumerate() {
            raw[(feature, turn % k)] = random.sign();
        }
        self.scale.apply(raw)
    }
}

register!("countsketch", CountSketch);

#[test]
fn conforms() {
    subspan_projection::conformance::check(&CountSketch::default()).unwrap();
}

//! The `gaussian` projection.

use subspan_projection::linalg::zeros;
use subspan_projection::{Basis, Declaration, Projection, Random, Result, Scale, View, options, register};

options! {
    /// Independent N(0, 1) entries.
    struct Gaussian {
        /// How the basis is scaled. Only "orthonormal" leaves the prior unchanged.
        scale: Scale = Scale::Orthonormal,
    }
}

impl Projection for Gaussian {
    fn declaration(&self) -> Declaration {
        Declaration::new().random().nested_if(self.scale.keeps_nesting())
    }

    fn basis(&self, view: &View<'_>, k: usize, random: &mut Random) -> Result<Basis> {
        let mut raw = zeros(view.features(), k);
        (0..k).for_each(|j| raw.col_as_slice_mut(j).fill_with(|| random.normal()));
        self.scale.apply(raw)
    }
}

register!("gaussian", Gaussian);

#[test]
fn conforms_at_every_scale() {
    for scale in [Scale::Orthonormal, Scale::Raw, Scale::Unit, Scale::Jl] {
        subspan_projection::conformance::check(&Gaussian { scale }).unwrap();
    }
}

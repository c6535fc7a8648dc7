//! The `sparse` and `achlioptas` projections.

use subspan_projection::linalg::Orthonormal;
use subspan_projection::{
    Auto, Basis, Declaration, Error, Projection, Random, Result, Scale, Shape, View, options, register,
};

options! {
    /// Entries of ±1/√density or 0.
    struct Sparse {
        /// The share of entries that are not zero, from 1/d to 1. "auto" is 1/√d.
        density: Auto<f64> = Auto::default(),
        /// How the basis is scaled. Only "orthonormal" leaves the prior unchanged.
        scale: Scale = Scale::Orthonormal,
    }
}

impl Projection for Sparse {
    fn declaration(&self) -> Declaration {
        Declaration::new().random().nested_if(self.scale.keeps_nesting())
    }

    fn check(&self, shape: &Shape) -> Result<()> {
        let (d, least) = (shape.features(), 1.0 / shape.features() as f64);
        match self.density.given() {
            Some(density) if !(least..=1.0).contains(&density) => {
                Err(Error::option("density", format!("give a value from 1/d = {least} to 1, since d = {d}")))
            }
            _ => Ok(()),
        }
    }

    fn basis(&self, view: &View<'_>, k: usize, random: &mut Random) -> Result<Basis> {
        let d = view.features();
        draw(d, k, self.density.given().unwrap_or((d as f64).sqrt().recip()), self.scale, random)
    }
}

register!("sparse", Sparse);

options! {
    /// Entries of ±√3 or 0, with a third of them not zero.
    struct Achlioptas {
        /// How the basis is scaled. Only "orthonormal" leaves the prior unchanged.
        scale: Scale = Scale::Orthonormal,
    }
}

impl Projection for Achlioptas {
    fn declaration(&self) -> Declaration {
        Declaration::new().random().nested_if(self.scale.keeps_nesting())
    }

    fn basis(&self, view: &View<'_>, k: usize, random: &mut Random) -> Result<Basis> {
        draw(view.features(), k, 1.0 / 3.0, self.scale, random)
    }
}

register!("achlioptas", Achlioptas);

/// The first k columns of the stream that are independent of those before them.
fn draw(d: usize, k: usize, density: f64, scale: Scale, random: &mut Random) -> Result<Basis> {
    let size = density.sqrt().recip();
    let mut entry = || match random.uniform() {
        draw if draw < 0.5 * density => size,
        draw if draw < density => -size,
        _ => 0.0,
    };
    let mut raw = Basis::zeros(d, k);
    (0..k).for_each(|j| raw.col_as_slice_mut(j).fill_with(&mut entry));
    let mut span = Orthonormal::from_columns(raw.as_ref())?;
    if span.count() < k {
        // Rare but for small or very sparse bases: go through the columns again, one by one.
        let first = std::mem::replace(&mut raw, Basis::zeros(d, k));
        let mut first = (0..k).map(|j| first.col_as_slice(j).to_vec());
        span = Orthonormal::new(d);
        while span.count() < k {
            let column = first.next().unwrap_or_else(|| (0..d).map(|_| entry()).collect());
            if span.push(&column) {
                raw.col_as_slice_mut(span.count() - 1).copy_from_slice(&column);
            }
        }
    }
    if scale == Scale::Orthonormal { Ok(span.completed(k)) } else { scale.apply(raw) }
}

#[test]
fn conforms_at_every_scale_and_density() {
    use subspan_projection::conformance::{FEATURES, check};
    for scale in [Scale::Orthonormal, Scale::Raw, Scale::Unit, Scale::Jl] {
        check(&Achlioptas { scale }).unwrap();
        for density in [Auto::default(), (1.0 / FEATURES as f64).into(), 1.0.into()] {
            check(&Sparse { density, scale }).unwrap();
        }
    }
}

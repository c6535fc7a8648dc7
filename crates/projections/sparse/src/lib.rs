//! The `sparse` and `achlioptas` projections.

use subspan_projection::linalg::{Orthonormal, zeros};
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
    let fill = |column: &mut [f64], random: &mut Random| {
        column.fill_with(|| {
            // Without a branch, which a third of the draws would take at random.
            let draw = random.uniform();
            size * f64::from(2 * i32::from(draw < 0.5 * density) - i32::from(draw < density))
        });
    };
    let (mut raw, mut again) = (zeros(d, k), random.clone());
    (0..k).for_each(|j| fill(raw.col_as_slice_mut(j), random));
    let mut kept = (scale != Scale::Orthonormal).then(|| raw.clone());
    let mut span = Orthonormal::from_matrix(raw)?;
    if span.count() < k {
        // Rare but for small or very sparse bases: go through the columns again, one by one.
        let mut column = vec![0.0; d];
        span = Orthonormal::new(d);
        while span.count() < k {
            fill(&mut column, &mut again);
            if span.push(&column)
                && let Some(raw) = &mut kept
            {
                raw.col_as_slice_mut(span.count() - 1).copy_from_slice(&column);
            }
        }
    }
    kept.map_or_else(|| Ok(span.completed(k)), |raw| scale.apply(raw))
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

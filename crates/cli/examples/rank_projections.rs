//! Ranks some projections against the floor, on test rows that are stretched where training saw least.

use subspan::faer::Mat;
use subspan::{Method, Regression, Settings};

fn main() -> subspan::Result<()> {
    let (d, k) = (12, 3);
    let wave = |i: usize, j: usize| ((i * i + 1) as f64 * (j + 2) as f64).sin() / (1 + j) as f64;
    let x = Mat::from_fn(80, d, wave);
    let y: Vec<f64> = (0..80).map(|i| x.row(i).sum() + 0.3 * wave(i + 500, 0)).collect();
    let x_test = Mat::from_fn(30, d, |i, j| wave(i + 80, j) * if j + 1 == d { 20.0 } else { 1.0 });

    let regression = Regression::new(x.as_ref(), &y, &Settings::new())?;
    println!("σ = {:.3}, λ = {:.3}", regression.noise_sd(), regression.prior_sd());
    let comparison = regression.at(x_test.as_ref())?;
    for kind in ["pca", "pls", "gaussian", "optimal"] {
        let basis = comparison.basis(&Method::named(kind)?, k)?;
        println!("{kind:>8}: kl = {:.3}", comparison.score(basis.as_ref())?.kl());
    }
    println!("   floor: kl = {:.3}", comparison.floor(k)?);
    Ok(())
}

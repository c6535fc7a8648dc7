//! Fits a one-dimensional model, and sets its predictions beside the full model's.

use subspan::faer::mat;
use subspan::{Method, Regression, Settings};

fn main() -> subspan::Result<()> {
    let x = mat![[1.0, 0.9, 0.1], [-1.0, -1.1, 0.0], [0.5, 0.4, -0.2], [-0.5, -0.2, 0.1]];
    let regression =
        Regression::new(x.as_ref(), &[2.0, -2.1, 0.8, -0.7], &Settings::new().noise_sd(0.2).prior_sd(1.0))?;
    let model = regression.fit(regression.basis(&Method::named("pls")?, 1)?.as_ref())?;

    let new = mat![[0.8, 0.8, 0.0], [0.0, 0.0, 3.0]];
    let (own, full) = (model.predict(new.as_ref())?, regression.predict(new.as_ref())?);
    for row in 0..new.nrows() {
        println!(
            "{:.2} ± {:.2}, against {:.2} ± {:.2}",
            own.mean()[row],
            own.sd()[row],
            full.mean()[row],
            full.sd()[row]
        );
    }
    Ok(())
}

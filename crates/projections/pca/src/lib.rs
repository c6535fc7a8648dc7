//! The `pca` projection.

use subspan_projection::{Basis, Declaration, Projection, Random, Result, View, options, register};

options! {
    /// The top right singular vectors of the training inputs.
    struct Pca {}
}

impl Projection for Pca {
    fn declaration(&self) -> Declaration {
        Declaration::new().reads_train_inputs().nested()
    }

    fn basis(&self, view: &View<'_>, k: usize, _: &mut Random) -> Result<Basis> {
        view.principal_axes(k)
    }
}

register!("pca", Pca);

#[test]
fn conforms() {
    subspan_projection::conformance::check(&Pca::default()).unwrap();
}

//! `subspan._native`, which carries values between Python and the engine. The package's own modules are the interface.
#![cfg(feature = "extension")]

mod arrays;
mod calls;
mod command;
mod errors;
mod experiments;
mod generator;
mod grams;
mod jacobian;
mod kinds;
mod model;
mod network;
mod projection;
mod regression;
mod results;
mod table;
mod view;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // This module has its own copy of faer, whose pool of threads would not survive a fork.
    faer::set_global_parallelism(faer::Par::Seq);
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<calls::Call>()?;
    module.add_class::<kinds::Kinds>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<network::Evidence>()?;
    module.add_class::<network::Likelihood>()?;
    module.add_class::<network::Rows>()?;
    module.add_class::<regression::Comparison>()?;
    module.add_class::<regression::Regression>()?;
    module.add_class::<results::Results>()?;
    module.add_class::<table::Table>()?;
    module.add_class::<view::View>()?;
    module.add_function(wrap_pyfunction!(grams::covariance_root, module)?)?;
    module.add_function(wrap_pyfunction!(grams::eigenvalues, module)?)?;
    module.add_function(wrap_pyfunction!(grams::eigenvectors, module)?)?;
    module.add_function(wrap_pyfunction!(grams::score_by_blocks, module)?)?;
    module.add_function(wrap_pyfunction!(network::usable_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(network::largest_square, module)?)?;
    module.add_function(wrap_pyfunction!(network::save_posterior, module)?)?;
    module.add_function(wrap_pyfunction!(calls::check_interrupted, module)?)?;
    module.add_function(wrap_pyfunction!(command::main, module)?)?;
    module.add_function(wrap_pyfunction!(experiments::compare, module)?)?;
    module.add_function(wrap_pyfunction!(experiments::fit, module)?)?;
    module.add_function(wrap_pyfunction!(experiments::run, module)?)
}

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
mod plugin;
mod projection;
mod regression;
mod results;
mod settings;
mod softmax;
mod table;
mod view;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        calls::{Call, check_interrupted},
        command::main,
        experiments::{compare, fit, run},
        grams::{Spectrum, covariance_root, score_by_blocks},
        kinds::Kinds,
        model::{Model, draw_diagnosis},
        network::{Rows, largest_square, save_posterior, usable_bytes},
        regression::{Comparison, Regression},
        results::{Results, save_figure},
        softmax::{average_softmax, logit_contrasts},
        table::MemoryTable,
        view::View,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // This module has its own copy of faer, whose pool of threads would not survive a fork.
        faer::set_global_parallelism(faer::Par::Seq);
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}

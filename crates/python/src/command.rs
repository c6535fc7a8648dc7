//! The `subspan` command, inside Python.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use subspan::host::{Interpreter, Launch};
use subspan_engine::Registry;
use subspan_message::{Error, ErrorKind, Result};
use subspan_runner::Program;

use crate::errors::Raised;
use crate::kinds::register;

/// What identifies the program for saved work: the native module in the file `extension`, and the Python `code` that
/// also decides the numbers.
pub fn program(code: Vec<u8>, extension: PathBuf) -> Program {
    Program::new(env!("CARGO_PKG_VERSION"), move || {
        Ok(blake3::Hasher::new().update(&code).update_reader(std::fs::File::open(&extension)?)?.finalize().to_string())
    })
}

/// The module `subspan._command`, which knows how the package was installed.
struct Package(Py<PyAny>);

impl Interpreter for Package {
    fn load(&self, files: &[PathBuf], registry: &mut Registry) -> Result<Program> {
        let loaded = Python::attach(|py| {
            let mut load = || -> PyResult<_> {
                let answer = self.0.bind(py).call_method1("load", (files,))?;
                let (plugins, identity, extension): (Vec<Bound<'_, PyAny>>, Vec<u8>, PathBuf) = answer.extract()?;
                register(&plugins, &Raised::printed(), registry).map(|()| (identity, extension))
            };
            load().map_err(|exception| Error::new(ErrorKind::Setting, exception.value(py)))
        });
        let (identity, extension) = loaded?;
        Ok(program(identity, extension))
    }

    fn command(&self) -> Vec<OsString> {
        Python::attach(|py| self.0.call_method0(py, "command")?.extract(py)).unwrap_or_else(|_| vec!["subspan".into()])
    }

    fn origin(&self) -> Option<(String, Option<String>)> {
        Python::attach(|py| self.0.call_method0(py, "origin")?.extract(py)).ok()?
    }
}

/// Runs the command, and returns its exit status.
#[pyfunction]
pub fn main(py: Python<'_>, arguments: Vec<OsString>, package: Py<PyAny>) -> u8 {
    py.detach(|| Launch { arguments, interpreter: Some(Box::new(Package(package))) }.run())
}

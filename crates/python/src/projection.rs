//! A Python function as a projection.

use std::sync::Arc;

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use subspan_message::ErrorKind;
use subspan_projection::host::{self, Configured, Entry, Read, Unformed};
use subspan_projection::rand::Rng;
use subspan_projection::{Basis, Declaration, Projection, Random, Result, View};

use crate::arrays::matrix;
use crate::calls::in_function;
use crate::errors::Raised;
use crate::plugin::{PluginDeclaration, Returned, configure, seed};
use crate::settings::to_json;
use crate::view;

#[derive(Clone)]
struct Function {
    plugin: Arc<Py<PyAny>>,
    /// The options, as JSON.
    options: String,
    declaration: Declaration,
    largest_k: Option<usize>,
    is_unformed: bool,
    raised: Raised,
}

pub fn entry(about: &PluginDeclaration, plugin: Py<PyAny>, raised: Raised) -> Entry {
    let reads = Read::ALL.into_iter().filter(|read| about.reads.iter().any(|name| name == read.name()));
    let mut declaration = reads.fold(host::python_declaration().nested_if(about.nested), host::reading);
    if about.random {
        declaration = declaration.random();
    }
    if about.made_elsewhere {
        declaration = declaration.made_elsewhere();
    }
    let (plugin, largest_k, is_unformed) = (Arc::new(plugin), about.largest_k, about.is_unformed);
    let bare = Function { plugin, options: String::new(), declaration, largest_k, is_unformed, raised };
    Entry::new(&about.name, &about.owner, about.schema(), move |given| {
        let options = configure(&bare.plugin, &given)?;
        let function = Function { options: to_json(&options), ..bare.clone() };
        Ok(Configured { plugin: Box::new(function) as Box<dyn Projection>, options })
    })
}

impl Unformed for Function {
    fn images(&self, k: usize) -> Result<[Basis; 2]> {
        crate::calls::in_python(|py| {
            let images = || -> PyResult<(PyReadonlyArray2<'_, f64>, PyReadonlyArray2<'_, f64>)> {
                self.plugin.bind(py).call_method1("images", (k,))?.extract()
            };
            let (train, test) = images().map_err(|exception| self.raised.keep(py, exception, ErrorKind::Projection))?;
            Ok([matrix(&train), matrix(&test)])
        })
    }
}

impl Projection for Function {
    fn unformed(&self) -> Option<&dyn Unformed> {
        self.is_unformed.then_some(self)
    }

    fn declaration(&self) -> Declaration {
        self.declaration
    }

    fn largest_k(&self) -> Option<usize> {
        self.largest_k
    }

    fn basis(&self, view: &View<'_>, k: usize, random: &mut Random) -> Result<Basis> {
        let seed = seed(&mut random.clone());
        view::lend(view, |lent| {
            in_function(|py| {
                let refusal = lent.refusal();
                let call = || {
                    let answer = self.plugin.bind(py).call_method1("basis", (lent, k, seed, &self.options))?;
                    let (returned, has_drawn): (Returned<PyReadonlyArray2<'_, f64>>, bool) = answer.extract()?;
                    if has_drawn {
                        // The engine tells that a projection is random by a draw from this generator.
                        random.next_u64();
                    }
                    Ok(returned.into_result().map(|basis| matrix(&basis)))
                };
                call().unwrap_or_else(|exception| {
                    Err(refusal
                        .behind(py, &exception)
                        .unwrap_or_else(|| self.raised.keep(py, exception, ErrorKind::Projection)))
                })
            })
        })
    }
}

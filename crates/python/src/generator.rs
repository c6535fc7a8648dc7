//! A Python function as a generator. One call gives every part of a problem.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::ThreadId;

use faer::{Mat, MatRef};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use subspan_generator::host::{Configured, Entry};
use subspan_generator::{Declaration, Draws, Error, Generator, Part, Result, Side, Sizes};
use subspan_message::ErrorKind;

use crate::arrays::{matrix, vector};
use crate::calls::in_function;
use crate::errors::{Raised, lock};
use crate::plugin::{PluginDeclaration, Returned, configure, seed};
use crate::settings::to_json;

struct Problem {
    options: String,
    draws: Draws,
    /// The inputs of each [`Side`].
    inputs: [Mat<f64>; 3],
    labels: [Option<Vec<f64>>; 2],
}

/// A thread's latest problem, and the parts of it that the engine has taken. A second request for the same part calls
/// the function again.
type Latest = (Arc<Problem>, Vec<(Part, Side)>);

struct Shared {
    plugin: Py<PyAny>,
    is_random: bool,
    raised: Raised,
    latest: Mutex<HashMap<ThreadId, Latest>>,
}

struct Function {
    shared: Arc<Shared>,
    /// The options, as JSON.
    options: String,
    has_test_labels: OnceLock<bool>,
}

pub fn entry(about: &PluginDeclaration, plugin: Py<PyAny>, raised: Raised) -> Entry {
    let shared = Arc::new(Shared { plugin, is_random: about.random, raised, latest: Mutex::default() });
    Entry::new(&about.name, &about.owner, about.schema(), move |given| {
        let options = configure(&shared.plugin, &given)?;
        let function =
            Function { shared: shared.clone(), options: to_json(&options), has_test_labels: OnceLock::new() };
        Ok(Configured { plugin: Box::new(function), options })
    })
}

type Arrays<'py> = (
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray1<'py, f64>,
    PyReadonlyArray2<'py, f64>,
    Option<PyReadonlyArray1<'py, f64>>,
    PyReadonlyArray2<'py, f64>,
);

impl Function {
    fn call(&self, draws: &Draws) -> Result<Problem> {
        in_function(|py| {
            let call = || {
                self.shared
                    .plugin
                    .bind(py)
                    .call_method1("problem", (seed(&mut draws.stream("generator")), &self.options))?
                    .extract()
            };
            let returned: Returned<Arrays<'_>> =
                call().map_err(|exception| self.shared.raised.keep(py, exception, ErrorKind::Generator))?;
            let (x, y, x_test, y_test, x_reference) = returned.into_result()?;
            let (inputs, labels) =
                ([&x, &x_test, &x_reference].map(matrix), [Some(vector(&y)), y_test.as_ref().map(vector)]);
            Ok(Problem { options: self.options.clone(), draws: *draws, inputs, labels })
        })
    }

    fn made(&self, part: (Part, Side), draws: &Draws) -> Result<Arc<Problem>> {
        let thread = std::thread::current().id();
        let latest = lock(&self.shared.latest).remove(&thread);
        let (made, mut taken) = match latest {
            Some((made, taken)) if made.options == self.options && made.draws == *draws && !taken.contains(&part) => {
                (made, taken)
            }
            _ => (Arc::new(self.call(draws)?), Vec::new()),
        };
        taken.push(part);
        lock(&self.shared.latest).insert(thread, (made.clone(), taken));
        Ok(made)
    }
}

impl Generator for Function {
    /// Calls the function once, since nothing else tells the sizes.
    fn sizes(&self) -> Result<Sizes> {
        let Problem { inputs: [train, test, reference], labels, .. } = self.call(&Draws::new(0, 0))?;
        self.has_test_labels.get_or_init(|| labels[1].is_some());
        Ok(Sizes::new(train.nrows(), test.nrows(), train.ncols()).with_reference_rows(reference.nrows()))
    }

    fn inputs(&self, side: Side, draws: &Draws) -> Result<Mat<f64>> {
        Ok(self.made((Part::TrainInputs, side), draws)?.inputs[side as usize].clone())
    }

    fn labels(&self, side: Side, inputs: MatRef<'_, f64>, draws: &Draws) -> Result<Vec<f64>> {
        let (made, index) = (self.made((Part::Labels, side), draws)?, side as usize);
        let is_same = |(first, given): (&f64, &f64)| first.to_bits() == given.to_bits();
        let mut columns = made.inputs[index].col_iter().zip(inputs.col_iter());
        if !columns.all(|(first, given)| first.iter().zip(given.iter()).all(is_same)) {
            return Err(Error::new("the same seed gave two problems; keep no state, and draw only from `rng`"));
        }
        Ok(made.labels[index].clone().unwrap_or_default())
    }

    fn declaration(&self) -> Declaration {
        let parts = [Part::TrainInputs, Part::TestInputs, Part::ReferenceInputs, Part::Labels].into_iter();
        let declaration =
            parts.fold(Declaration::new(), |declaration, part| declaration.fixed_if(part, !self.shared.is_random));
        if self.has_test_labels.get() == Some(&false) { declaration.without_test_labels() } else { declaration }
    }
}

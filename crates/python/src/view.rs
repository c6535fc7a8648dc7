//! A projection's view, lent to Python.
//!
//! Python may keep an object for ever, but the view lives only for one call. So the Python object holds no reference to
//! the view. It sends its questions to a thread that has one, and that thread ends with the call.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};

use faer::Mat;
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use subspan_message::interrupt::inheriting;
use subspan_projection::host::Fault;
use subspan_projection::{self as projection, Error, Inputs, Result};

use crate::arrays::{Array, Vector, array, matrix};
use crate::errors::{lock, raise};

type Question = Box<dyn FnOnce(&projection::View<'_>) + Send>;

enum Request {
    Answer(Question),
    /// A pass over the rows, during which Python may ask other questions.
    Pass(Question),
    End,
}

/// Ends the view's thread however the call ends.
struct Ending(Sender<Request>);

impl Drop for Ending {
    fn drop(&mut self) {
        _ = self.0.send(Request::End);
    }
}

pub fn lend<T>(view: &projection::View<'_>, call: impl FnOnce(View) -> Result<T>) -> Result<T> {
    let (requests, inbox) = mpsc::channel();
    std::thread::scope(|scope| {
        let serve = move || {
            for request in inbox {
                match request {
                    Request::Answer(question) => question(view),
                    Request::Pass(question) => {
                        drop(std::thread::Builder::new().spawn_scoped(scope, inheriting(move || question(view))))
                    }
                    Request::End => break,
                }
            }
        };
        let _ending = Ending(requests.clone());
        let started = std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, inheriting(serve));
        started.map_err(|error| Error::new(format!("cannot start a thread: {error}")))?;
        let shape = view.shape();
        let shape = (shape.train_rows(), shape.test_rows(), shape.features(), shape.largest_k());
        call(View { requests, shape, refusal: Refusal::default() })
    })
}

/// The view's latest error that is not the function's own fault, and the exception that stands for it.
#[derive(Clone, Default)]
pub struct Refusal(Arc<Mutex<Option<(Error, PyErr)>>>);

impl Refusal {
    pub fn behind(&self, py: Python<'_>, exception: &PyErr) -> Option<Error> {
        let (error, raised) = lock(&self.0).take()?;
        raised.value(py).is(exception.value(py)).then_some(error)
    }
}

#[pyclass(frozen, module = "subspan._native")]
pub struct View {
    requests: Sender<Request>,
    /// n, m, d and the largest k.
    #[pyo3(get)]
    shape: (usize, usize, usize, usize),
    refusal: Refusal,
}

fn inputs(name: &str) -> PyResult<Inputs> {
    let known = toml::Value::from(name).try_into();
    known.map_err(|_| {
        PyValueError::new_err(format!("the inputs are \"train\", \"test\" or \"reference\", not {name:?}"))
    })
}

fn ended() -> PyErr {
    PyRuntimeError::new_err("a view can be used only during the call that it was given to")
}

impl View {
    pub fn refusal(&self) -> Refusal {
        self.refusal.clone()
    }

    fn exception(&self, py: Python<'_>, error: Error) -> PyErr {
        let fault = Fault::from(error.clone());
        let is_own_fault = matches!(fault, Fault::Failed(_));
        let exception = raise(subspan_engine::plugin_error(fault));
        *lock(&self.refusal.0) = (!is_own_fault).then(|| (error, exception.clone_ref(py)));
        exception
    }

    fn ask<T: Send + 'static>(
        &self,
        py: Python<'_>,
        question: impl FnOnce(&projection::View<'_>) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (reply, answer) = mpsc::channel();
        self.requests
            .send(Request::Answer(Box::new(move |view| _ = reply.send(question(view)))))
            .map_err(|_| ended())?;
        py.detach(move || answer.recv()).map_err(|_| ended())?.map_err(|error| self.exception(py, error))
    }

    fn vector<'py>(
        &self,
        py: Python<'py>,
        question: impl FnOnce(&projection::View<'_>) -> Result<Vec<f64>> + Send + 'static,
    ) -> PyResult<Vector<'py>> {
        Ok(PyArray1::from_vec(py, self.ask(py, question)?))
    }

    /// Asks a `question` that multiplies the matrix `columns`.
    fn times<'py>(
        &self,
        columns: &PyReadonlyArray2<'py, f64>,
        question: impl FnOnce(&projection::View<'_>, faer::MatRef<'_, f64>) -> Result<Mat<f64>> + Send + 'static,
    ) -> PyResult<Array<'py>> {
        let (py, columns) = (columns.py(), matrix(columns));
        Ok(array(py, self.ask(py, move |view| question(view, columns.as_ref()))?.as_ref()))
    }
}

#[pymethods]
impl View {
    /// σ, λ, and whether the full mean is kept.
    fn model(&self, py: Python<'_>) -> PyResult<(f64, f64, bool)> {
        self.ask(py, |view| Ok((view.noise_sd()?, view.prior_sd()?, view.keeps_full_mean()?)))
    }

    fn gram_times<'py>(&self, of: &str, columns: PyReadonlyArray2<'py, f64>) -> PyResult<Array<'py>> {
        let of = inputs(of)?;
        self.times(&columns, move |view, columns| view.gram_times(of, columns))
    }

    fn cross_moment<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        self.vector(py, |view| view.cross_moment())
    }

    fn singular_values<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        self.vector(py, |view| view.singular_values())
    }

    fn principal_axes<'py>(&self, py: Python<'py>, k: usize) -> PyResult<Array<'py>> {
        Ok(array(py, self.ask(py, move |view| view.principal_axes(k))?.as_ref()))
    }

    fn principal_labels<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        self.vector(py, |view| view.principal_labels())
    }

    fn spectrum_labels<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        self.vector(py, |view| view.spectrum()?.labels())
    }

    fn spectrum_directions<'py>(&self, coefficients: PyReadonlyArray2<'py, f64>) -> PyResult<Array<'py>> {
        self.times(&coefficients, |view, coefficients| view.spectrum()?.directions(coefficients))
    }

    fn posterior_mean<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        self.vector(py, |view| view.posterior_mean())
    }

    fn posterior_covariance_times<'py>(&self, columns: PyReadonlyArray2<'py, f64>) -> PyResult<Array<'py>> {
        self.times(&columns, |view, columns| view.posterior_covariance_times(columns))
    }

    fn mode_variances<'py>(&self, py: Python<'py>, at: &str) -> PyResult<Vector<'py>> {
        let at = inputs(at)?;
        self.vector(py, move |view| Ok(view.modes(at)?.variances().to_vec()))
    }

    fn mode_directions<'py>(&self, at: &str, coefficients: PyReadonlyArray2<'py, f64>) -> PyResult<Array<'py>> {
        let at = inputs(at)?;
        self.times(&coefficients, move |view, coefficients| view.modes(at)?.directions(coefficients))
    }

    fn mean_cosines<'py>(&self, py: Python<'py>, at: &str) -> PyResult<Vector<'py>> {
        let at = inputs(at)?;
        self.vector(py, move |view| view.modes(at)?.mean_cosines())
    }

    fn kl_curve<'py>(&self, py: Python<'py>, at: &str, basis: PyReadonlyArray2<'py, f64>) -> PyResult<Vector<'py>> {
        let (at, basis) = (inputs(at)?, matrix(&basis));
        self.vector(py, move |view| view.modes(at)?.kl_curve(basis.as_ref()))
    }

    /// Calls `visit` with each block's inputs, and its labels if it is asked `with_labels`.
    fn for_each_block(&self, py: Python<'_>, of: &str, with_labels: bool, visit: &Bound<'_, PyAny>) -> PyResult<()> {
        let (of, (sender, mut blocks)) = (inputs(of)?, mpsc::sync_channel(0));
        let pass = move |view: &projection::View<'_>| {
            let outcome = view.for_each_block(of, |block| {
                let labels = with_labels.then(|| block.labels().map(<[f64]>::to_vec)).transpose()?;
                sender.send(Ok(Some((block.inputs().to_owned(), labels)))).map_err(|_| Error::new("the pass was left"))
            });
            _ = sender.send(outcome.map(|()| None));
        };
        self.requests.send(Request::Pass(Box::new(pass))).map_err(|_| ended())?;
        loop {
            let blocks = &mut blocks;
            let block = py.detach(move || blocks.recv()).map_err(|_| ended())?;
            let Some((inputs, labels)) = block.map_err(|error| self.exception(py, error))? else { return Ok(()) };
            visit.call1((array(py, inputs.as_ref()), labels.map(|labels| PyArray1::from_vec(py, labels))))?;
        }
    }

    /// A dict that the calls for every k share.
    fn remembered(&self, py: Python<'_>) -> PyResult<Py<PyDict>> {
        let fresh = PyDict::new(py).unbind();
        Ok(self.ask(py, move |view| view.once("python", || Ok(fresh)))?.clone_ref(py))
    }
}

//! The rows of a linearised network, whose products the package gives.

use std::any::Any;
use std::ops::Range;

use faer::{Mat, MatMut, MatRef};
use numpy::PyReadonlyArray2;
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use subspan_core::{GramOf, Products, RowSource, gram_by_tiles, numerical_error};
use subspan_message::{Error, ErrorKind, Result};

use crate::arrays::{array, matrix};
use crate::calls::in_python;

pub struct Jacobian {
    /// A `subspan.torch._jacobian.Jacobian`.
    pub source: Py<PyAny>,
    pub shape: (usize, usize),
    pub residuals: Option<Vec<f64>>,
}

impl Jacobian {
    fn ask<'py>(
        &self,
        py: Python<'py>,
        method: &str,
        arguments: impl PyCallArgs<'py>,
    ) -> Result<PyReadonlyArray2<'py, f64>> {
        let answer = || -> PyResult<_> { self.source.bind(py).call_method1(method, arguments)?.extract() };
        let answer: PyReadonlyArray2<'py, f64> = answer().map_err(|exception| {
            Error::new(ErrorKind::System, format!("differentiating the model raised {exception}"))
        })?;
        let is_finite = answer.as_array().fold(true, |so_far, entry| so_far && entry.is_finite());
        if is_finite { Ok(answer) } else { Err(numerical_error("a product of the model's gradients")) }
    }
}

impl Products for Jacobian {
    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn tile<'a>(
        &'a self,
        rows: Range<usize>,
        columns: Range<usize>,
        buffer: &'a mut Vec<f64>,
    ) -> Result<MatRef<'a, f64>> {
        buffer.clear();
        in_python(|py| {
            let tile = self.ask(py, "tile", (rows.start, rows.end, columns.start, columns.end))?;
            buffer.extend(tile.as_array().t());
            Ok(MatRef::from_column_major_slice(buffer, rows.len(), columns.len()))
        })
    }

    fn is_dense(&self) -> bool {
        false
    }

    fn times(&self, rows: Range<usize>, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
        in_python(|py| Ok(matrix(&self.ask(py, "times", (rows.start, rows.end, array(py, columns)))?)))
    }

    fn add_transpose_times(&self, out: MatMut<'_, f64>, columns: MatRef<'_, f64>) -> Result<()> {
        in_python(|py| {
            let product = self.ask(py, "transpose_times", (array(py, columns),))?;
            for (out, added) in out.col_iter_mut().zip(product.as_array().columns()) {
                out.iter_mut().zip(added).for_each(|(out, entry)| *out += entry);
            }
            Ok(())
        })
    }

    fn gram(&self, of: GramOf) -> Result<Mat<f64>> {
        if of == GramOf::Rows { self.cross_gram(self) } else { gram_by_tiles(self, of) }
    }

    fn cross_gram(&self, other: &dyn Products) -> Result<Mat<f64>> {
        let other = (other as &dyn Any).downcast_ref::<Jacobian>();
        let other = other.ok_or_else(|| Error::data("a network's rows cannot be mixed with a table's"))?;
        in_python(|py| Ok(matrix(&self.ask(py, "cross_gram", (&other.source,))?)))
    }
}

impl RowSource for Jacobian {
    fn has_labels(&self) -> bool {
        self.residuals.is_some()
    }

    fn labels(&self, rows: Range<usize>) -> Result<Vec<f64>> {
        Ok(self.residuals.as_ref().map_or(Vec::new(), |residuals| residuals[rows].to_vec()))
    }
}

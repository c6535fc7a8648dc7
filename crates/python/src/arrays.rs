//! Copies between NumPy's arrays and faer's matrices.

use faer::{Mat, MatRef};
use numpy::ndarray::ArrayView2;
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

pub type Array<'py> = Bound<'py, PyArray2<f64>>;
pub type Vector<'py> = Bound<'py, PyArray1<f64>>;
pub type Given<'py> = PyReadonlyArray2<'py, f64>;

pub fn matrix(array: &PyReadonlyArray2<'_, f64>) -> Mat<f64> {
    let array: ArrayView2<'_, f64> = array.as_array();
    Mat::from_fn(array.nrows(), array.ncols(), |i, j| array[(i, j)])
}

pub fn vector(array: &PyReadonlyArray1<'_, f64>) -> Vec<f64> {
    array.as_array().to_vec()
}

/// A copy of `matrix` for NumPy, in column-major order like faer's.
pub fn array<'py>(py: Python<'py>, matrix: MatRef<'_, f64>) -> Array<'py> {
    let array = PyArray2::zeros(py, [matrix.nrows(), matrix.ncols()], true);
    for (mut out, column) in array.readwrite().as_array_mut().columns_mut().into_iter().zip(matrix.col_iter()) {
        out.iter_mut().zip(column.iter()).for_each(|(out, value)| *out = *value);
    }
    array
}

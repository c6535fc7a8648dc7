//! Large matrices, on huge pages where the system gives those only on request.

use faer::{Mat, MatRef};

/// A zero matrix. If it is large, it is quicker to make than with `Mat::zeros`.
pub fn zeros(rows: usize, columns: usize) -> Mat<f64> {
    let mut matrix = room_for(rows, columns);
    matrix.resize_with(rows, columns, |_, _| 0.0);
    matrix
}

/// As [`zeros`], for a copy.
pub fn copy_of(matrix: MatRef<'_, f64>) -> Mat<f64> {
    let mut copy = zeros(matrix.nrows(), matrix.ncols());
    copy.copy_from(matrix);
    copy
}

#[cfg(not(target_os = "linux"))]
fn room_for(rows: usize, columns: usize) -> Mat<f64> {
    Mat::with_capacity(rows, columns)
}

/// With small pages, their faults took an eighth of the time of a comparison on 200 × 500,000.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn room_for(rows: usize, columns: usize) -> Mat<f64> {
    const HUGE_PAGE: usize = 2 << 20;
    let (mut matrix, bytes) = (Mat::<f64>::with_capacity(rows, columns), 8 * rows * columns);
    if bytes >= 3 * HUGE_PAGE {
        let start = matrix.as_ptr_mut().cast::<u8>();
        let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        let length = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies within the matrix's own allocation, and this advice changes no byte of it.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
    matrix
}

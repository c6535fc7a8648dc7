//! The vector loops. pulp compiles each for every instruction set and picks one at run time.

use faer::MatRef;
use pulp::{Simd, WithSimd};

use super::Lanes;
use crate::projected::new_columns;

/// Rows multiplied at once, so that independent sums hide the latency of each.
const PANEL: usize = 4;

/// A matrix that all lanes share, in panels of [`PANEL`] rows.
#[derive(Debug)]
pub(super) struct Packed {
    rows: usize,
    panels: Vec<[f64; PANEL]>,
}

impl Packed {
    pub fn new(matrix: MatRef<'_, f64>) -> Packed {
        let (rows, columns) = matrix.shape();
        let panel = |first, j| std::array::from_fn(|i| if first + i < rows { matrix[(first + i, j)] } else { 0.0 });
        let panels = (0..rows).step_by(PANEL).flat_map(|first| (0..columns).map(move |j| panel(first, j))).collect();
        Packed { rows, panels }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }
}

#[inline(always)]
fn vectors<S: Simd>(lanes: &Lanes) -> &[S::f64s] {
    S::as_simd_f64s(&lanes.values).0
}

#[inline(always)]
fn vectors_mut<S: Simd>(lanes: &mut Lanes) -> &mut [S::f64s] {
    S::as_mut_simd_f64s(&mut lanes.values).0
}

#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[S::f64s], b: &[S::f64s]) -> S::f64s {
    let (mut even, mut odd) = (simd.splat_f64s(0.0), simd.splat_f64s(0.0));
    for (&a, &b) in a.iter().zip(b) {
        (even, odd) = (odd, simd.mul_add_e_f64s(a, b, even));
    }
    simd.add_f64s(even, odd)
}

#[inline(always)]
fn weighted_squares<S: Simd>(simd: S, weights: &[f64], vector: &[S::f64s]) -> S::f64s {
    let mut sum = simd.splat_f64s(0.0);
    for (&weight, &entry) in weights.iter().zip(vector) {
        sum = simd.mul_add_e_f64s(simd.mul_f64s(entry, simd.splat_f64s(weight)), entry, sum);
    }
    sum
}

/// target −= factor·source.
#[inline(always)]
fn subtract<S: Simd>(simd: S, target: &mut [S::f64s], factor: S::f64s, source: &[S::f64s]) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target = simd.negate_mul_add_e_f64s(factor, source, *target);
    }
}

#[inline(always)]
fn scale<S: Simd>(simd: S, target: &mut [S::f64s], factor: S::f64s) {
    for target in target {
        *target = simd.mul_f64s(*target, factor);
    }
}

/// 1/√square, written so that an overflowed square gives NaN and spoils the result, which a zero would not.
#[inline(always)]
fn reciprocal_root<S: Simd>(simd: S, square: S::f64s) -> S::f64s {
    simd.div_f64s(simd.sqrt_f64s(square), square)
}

/// The number of lanes.
pub(super) struct Width;

impl WithSimd for Width {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> usize {
        S::F64_LANES
    }
}

/// The top rows of `out` become `matrix` times `columns`.
pub(super) struct Multiply<'a> {
    pub matrix: &'a Packed,
    pub columns: &'a Lanes,
    pub out: &'a mut Lanes,
}

impl WithSimd for Multiply<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (inner, outer) = (self.columns.rows, self.out.rows);
        let columns = vectors::<S>(self.columns).chunks_exact(inner);
        for (column, out) in columns.zip(vectors_mut::<S>(self.out).chunks_exact_mut(outer)) {
            for (panel, out) in self.matrix.panels.chunks_exact(inner).zip(out[..self.matrix.rows].chunks_mut(PANEL)) {
                let mut sums = [simd.splat_f64s(0.0); PANEL];
                for (entries, &value) in panel.iter().zip(column) {
                    for (sum, &entry) in sums.iter_mut().zip(entries) {
                        *sum = simd.mul_add_e_f64s(simd.splat_f64s(entry), value, *sum);
                    }
                }
                for (out, sum) in out.iter_mut().zip(sums) {
                    *out = sum;
                }
            }
        }
    }
}

/// Turns [A ; 0] into the Q of [A ; ridge·I]. `squares` gets R's squared diagonal, and `root` gets R with the
/// reciprocal of its diagonal.
pub(super) struct RidgeQr<'a> {
    pub stacked: &'a mut Lanes,
    pub ridge: f64,
    pub squares: &'a mut Lanes,
    pub root: Option<&'a mut Lanes>,
}

impl WithSimd for RidgeQr<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (rows, columns) = (self.stacked.rows, self.stacked.columns);
        let (stacked, squares) = (vectors_mut::<S>(self.stacked), vectors_mut::<S>(self.squares));
        let mut root = self.root.map(vectors_mut::<S>);
        for (j, square) in squares.iter_mut().enumerate() {
            let (column, later) = stacked[j * rows..].split_at_mut(rows);
            // Below its own ridge entry a column is still zero.
            let column = &mut column[..=rows - columns + j];
            column[rows - columns + j] = simd.splat_f64s(self.ridge);
            *square = dot(simd, column, column);
            let inverse = reciprocal_root(simd, *square);
            scale(simd, column, inverse);
            if let Some(root) = &mut root {
                root[j * columns + j] = inverse;
            }
            for (other, i) in later.chunks_exact_mut(rows).zip(j + 1..) {
                let overlap = dot(simd, column, other);
                subtract(simd, other, overlap, column);
                if let Some(root) = &mut root {
                    root[i * columns + j] = overlap;
                }
            }
        }
    }
}

/// Turns [A ; 0] into [A·R⁻¹ ; 0], for a `root` from [`RidgeQr`].
pub(super) struct Divide<'a> {
    pub root: &'a Lanes,
    pub columns: &'a mut Lanes,
}

impl WithSimd for Divide<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let rows = self.columns.rows;
        let (columns, used) = (vectors_mut::<S>(self.columns), rows - self.root.rows);
        for (j, root) in vectors::<S>(self.root).chunks_exact(self.root.rows).enumerate() {
            let (earlier, rest) = columns.split_at_mut(j * rows);
            for (solved, &entry) in earlier.chunks_exact(rows).zip(root) {
                subtract(simd, &mut rest[..used], entry, solved);
            }
            scale(simd, &mut rest[..used], root[j]);
        }
    }
}

/// out = Qᵀ[scale·labels ; 0], taking each column's share off the rest in turn, as stability requires.
pub(super) struct Solve<'a> {
    pub rotation: &'a Lanes,
    pub labels: &'a Lanes,
    pub scale: f64,
    pub rest: &'a mut Lanes,
    pub out: &'a mut Lanes,
}

impl WithSimd for Solve<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let rest = vectors_mut::<S>(self.rest);
        subtract(simd, rest, simd.splat_f64s(-self.scale), vectors::<S>(self.labels));
        for (column, out) in
            vectors::<S>(self.rotation).chunks_exact(self.rotation.rows).zip(vectors_mut::<S>(self.out))
        {
            *out = dot(simd, column, rest);
            subtract(simd, rest, *out, column);
        }
    }
}

/// Σᵢ weightᵢ·entryᵢ² of each column.
pub(super) struct WeightedSquares<'a> {
    pub weights: &'a [f64],
    pub columns: &'a Lanes,
    pub out: &'a mut Lanes,
}

impl WithSimd for WeightedSquares<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (column, out) in vectors::<S>(self.columns).chunks_exact(self.columns.rows).zip(vectors_mut::<S>(self.out))
        {
            *out = weighted_squares(simd, self.weights, column);
        }
    }
}

/// The weighted squares of e = Tμ − Fw at each k. `gap` starts as Tμ.
pub(super) struct Gaps<'a> {
    pub weights: &'a [f64],
    pub factor: &'a Lanes,
    pub whitened: &'a Lanes,
    pub ks: &'a [usize],
    pub gap: &'a mut Lanes,
    pub out: &'a mut Lanes,
}

impl WithSimd for Gaps<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (factor, whitened, gap) =
            (vectors::<S>(self.factor), vectors::<S>(self.whitened), vectors_mut::<S>(self.gap));
        for ((_, added), out) in new_columns(self.ks).zip(vectors_mut::<S>(self.out)) {
            for j in added {
                subtract(simd, gap, whitened[j], &factor[j * self.factor.rows..]);
            }
            *out = weighted_squares(simd, self.weights, gap);
        }
    }
}

//! What a job needs in memory and on disk, as estimates from above.

use subspan_core::{Approximation, GramOf, MOST_HELPERS, gram_for, is_large, qr_bytes};
use subspan_generators::{Holding, Side, Sizes};
use subspan_message::{Error, Result};
use subspan_projection::{Projection, host};
use subspan_results::Outline;

use super::{Configured, Point};
use crate::blocks::Series;

/// The program itself, its buffers and its figures.
const BASE_BYTES: f64 = 50e6;

/// The bytes that a row of results takes, with its groups, in memory and as text.
const ROW_BYTES: f64 = 2500.0;

/// What each feature of a file takes: its name, its running sums and its preprocessing.
const FEATURE_BYTES: f64 = 320.0;

/// What an entry of sparse rows takes, in the file's order and in both orders of the products.
const ENTRY_BYTES: f64 = 80.0;

/// The tiles and partial sums of a thread that works on large rows.
const TILE_BYTES: f64 = 70e6;

/// Bytes for some sweep points.
#[derive(Clone, Copy, Default)]
pub(crate) struct Footprint {
    /// The bytes of what is made once, and shared by all threads.
    pub shared: f64,
    /// The bytes that each thread needs for its own trial.
    pub each_thread: f64,
    /// Whether the rows are so large that spare threads help with their products.
    pub is_large: bool,
}

impl Footprint {
    pub fn total(self) -> f64 {
        self.shared + self.each_thread
    }

    /// The footprint of two points that are run together.
    pub fn and(self, other: Footprint) -> Footprint {
        let (shared, each_thread) = (self.shared + other.shared, self.each_thread + other.each_thread);
        Footprint { shared, each_thread, is_large: self.is_large || other.is_large }
    }

    /// The footprint of a point. In a sweep, its bases are kept for the other points.
    pub fn of(point: &Point, is_swept: bool) -> Footprint {
        let (sizes, ks) = (point.supplier.sizes(), &point.ks);
        let labels_vary = point.supplier.labels_origin(Side::Train).is_some_and(|origin| origin.varies);
        let mut bases = point
            .projections
            .iter()
            .map(|one| basis_bytes(sizes, Some(&*one.projection), ks[ks.len() - 1]))
            .fold(0.0, f64::max);
        if is_swept || labels_vary || point.design_varies() {
            let columns =
                |one: &Configured| if host::is_nested(one.declaration) { ks[ks.len() - 1] } else { ks.iter().sum() };
            bases += point.projections.iter().map(|one| kept_bytes(sizes, columns(one))).sum::<f64>();
        }
        let others = point.others.iter().map(|other| Footprint::of_covariance(sizes, other.as_ref()).total());
        let others = others.fold(0.0, f64::max);
        let sizes = Sizes { m: sizes.m + point.supplier.reference_rows(), ..sizes };
        let (design, is_large) = (design_bytes(sizes, point.supplier.holding()) + others, is_by_products(sizes));
        match point.design_varies() || point.supplier.folds().is_some() {
            true => Footprint { shared: 0.0, each_thread: design + bases, is_large },
            false => Footprint { shared: design, each_thread: bases, is_large },
        }
    }

    /// The footprint of fitting one model, which holds its basis three times over while it is saved. Large sparse rows
    /// may need no factorisation at all.
    pub fn of_fit(sizes: Sizes, holding: Holding, projection: &Configured, k: usize, is_factorised: bool) -> Footprint {
        let each_thread = basis_bytes(sizes, Some(&*projection.projection), k) + kept_bytes(sizes, k);
        let by_products = rows_bytes(sizes, holding) + 8.0 * 4.0 * sizes.n as f64 * k as f64;
        let shared = if is_factorised { design_bytes(sizes, holding) } else { by_products };
        Footprint { shared, each_thread, is_large: is_by_products(sizes) }
    }

    /// The footprint of factorising the full model of rows that are in memory.
    pub fn of_full_model(sizes: Sizes) -> Footprint {
        Footprint { shared: design_bytes(sizes, Holding::Elsewhere), each_thread: 0.0, is_large: is_by_products(sizes) }
    }

    /// The footprint of the full model's predictions of m rows. Large, wide training rows hold their products with
    /// those rows twice.
    pub fn of_prediction(Sizes { n, m, d }: Sizes) -> Footprint {
        let each_thread = if is_large(n, d) && n <= d { 16.0 * n as f64 * m as f64 } else { 0.0 };
        Footprint { each_thread, ..Footprint::of_full_model(Sizes { n, m: 0, d }) }
    }

    /// The footprint of scoring one basis, and of making it if there is a `projection`.
    pub fn of_basis(sizes: Sizes, projection: Option<&dyn Projection>, k: usize) -> Footprint {
        Footprint { each_thread: basis_bytes(sizes, projection, k), ..Footprint::default() }
    }

    /// The footprint of scoring a joint predictive covariance, if there is one: it and the full model's, their roots
    /// and their ratio.
    pub fn of_covariance(sizes: Sizes, approximation: &dyn Approximation) -> Footprint {
        let squares = if approximation.is_joint() { 6.0 } else { 0.0 };
        Footprint { shared: 8.0 * squares * (sizes.m as f64).powi(2), ..Footprint::default() }
    }

    /// Refuses work on one thread that needs more than this process may have. Small work is not worth asking about.
    pub fn check_machine(self) -> Result<()> {
        if self.total() < BASE_BYTES { Ok(()) } else { super::machine::check(self.peak(1, 1, 1, 0)) }
    }

    /// The peak with so many `workers` among all the `threads`, and so many `copies` of what is shared.
    pub fn peak(self, threads: usize, workers: usize, copies: usize, result_rows: usize) -> f64 {
        let tiles = if self.is_large { TILE_BYTES * (workers + (threads - 1).min(MOST_HELPERS)) as f64 } else { 0.0 };
        let results = ROW_BYTES * result_rows as f64;
        BASE_BYTES + results + tiles + self.shared * copies as f64 + self.each_thread * workers as f64
    }
}

fn is_by_products(Sizes { n, m, d }: Sizes) -> bool {
    is_large(n, d) || is_large(m, d)
}

fn rows_bytes(sizes: Sizes, holding: Holding) -> f64 {
    let [n, m, d] = [sizes.n, sizes.m, sizes.d].map(|size| size as f64);
    match holding {
        Holding::Memory => 8.0 * (n + m) * d * if n.max(m) > d { 3.0 } else { 1.0 },
        Holding::Files { sparse_entries } => FEATURE_BYTES * d + ENTRY_BYTES * sparse_entries as f64 + 40.0 * m,
        Holding::Elsewhere => 40.0 * m,
    }
}

/// The bytes of the rows and their factorisations.
fn design_bytes(sizes: Sizes, holding: Holding) -> f64 {
    let ([n, m, d], rows) = ([sizes.n, sizes.m, sizes.d].map(|size| size as f64), rows_bytes(sizes, holding));
    if !is_by_products(sizes) {
        return rows + 8.0 * (n + m).min(8.0 * 2048.0) * d + qr_bytes(sizes.n, sizes.m, sizes.d);
    }
    let (rank, modes) = (n.min(d), m.min(d));
    let solved = if gram_for(sizes.n, sizes.m, sizes.d) == GramOf::Rows { n } else { d };
    // A Gram matrix, its reduction, its eigenvectors, and two more while those are found.
    let spectra = 5.0 * (rank * rank + modes * modes);
    // The root of the posterior, and its inverse or another Gram matrix.
    let posterior = solved * solved * if solved == n { 1.0 } else { 2.0 } + 2.0 * solved * modes;
    let small_side = if is_large(sizes.n, sizes.d) { 0.0 } else { qr_bytes(sizes.n, 0, sizes.d) };
    rows + small_side + 8.0 * (spectra + posterior + 4.0 * n)
}

/// The bytes of a basis of so many columns, and of the factors that are made from it.
fn kept_bytes(Sizes { n, m, d }: Sizes, columns: usize) -> f64 {
    8.0 * (d as f64 + n.min(d) as f64 + m.min(d) as f64) * columns as f64
}

/// The bytes needed to make and score one basis.
fn basis_bytes(sizes: Sizes, projection: Option<&dyn Projection>, k: usize) -> f64 {
    if projection.is_some_and(|projection| projection.unformed().is_some()) {
        // The basis's images and their factors, and a joint covariance to score.
        return 8.0 * (10.0 * (k as f64).powi(2) + 6.0 * (sizes.m as f64).powi(2));
    }
    let shape = host::shape(sizes.n, sizes.m, sizes.d, k);
    let declared =
        projection.and_then(|projection| host::guard(|| projection.memory(&shape)).ok()).unwrap_or(0.0).max(0.0);
    4.0 * kept_bytes(sizes, k) - 2.0 * shape.basis_bytes() + declared
}

fn kept_values(outline: &Outline) -> f64 {
    if outline.keeps_trials { (outline.points() * Series::count(outline)) as f64 * outline.trials as f64 } else { 0.0 }
}

/// The bytes of every trial's values, as numbers and as text.
pub(super) fn kept_trials_bytes(outline: &Outline) -> f64 {
    kept_values(outline) * (120.0 + 20.0 * outline.swept().count() as f64)
}

/// The most rows, or else features, whose Gram matrix can be factorised within `limit_gb` and this machine's memory.
pub fn largest_square(limit_gb: f64) -> usize {
    /// As in `design_bytes`, and one to spare for the rest.
    const SQUARES: f64 = 8.0;
    (usable_bytes(limit_gb) / (8.0 * SQUARES)).sqrt() as usize
}

/// Within `limit_gb` and this machine's memory.
pub fn usable_bytes(limit_gb: f64) -> f64 {
    (limit_gb * 1e9).min(super::machine::memory())
}

/// Refuses a job that needs more than its experiment allows.
pub(crate) fn check_limit(bytes: f64, limit_gb: f64) -> Result<()> {
    if bytes > limit_gb * 1e9 {
        let problem = format!("the job needs about {:.2} GB of memory, over the limit of {limit_gb} GB", bytes / 1e9);
        return Err(
            Error::setting("data", problem).remedy("use a smaller k or fewer rows or features, or raise `memory_gb`")
        );
    }
    Ok(())
}

/// The bytes of the results' tables, and those of the saved blocks from which they are made.
pub(super) fn disk_bytes(outline: &Outline, blocks_a_point: f64) -> (f64, f64) {
    /// A number with all its digits, and its separator.
    const NUMBER: f64 = 22.0;
    let longest = |lengths: &mut dyn Iterator<Item = usize>| lengths.max().unwrap_or(0) as f64;
    let label = longest(&mut outline.projections.iter().map(|projection| projection.label.len()));
    let key = label + 16.0 + NUMBER * outline.swept().count() as f64;
    let rows = (outline.points() * Series::count(outline)) as f64;
    let tables = rows * (key + 2.0 * NUMBER + (key + NUMBER + 6.0) * outline.group_trials.len() as f64);
    let kept = kept_values(outline);
    (tables + kept * (key + NUMBER + 6.0), (rows * blocks_a_point * 2.0 + kept) * NUMBER)
}

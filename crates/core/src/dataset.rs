//! Rows of inputs with their labels, in memory or streamed, and all that is worked out from the rows alone.

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex};

use faer::{Mat, MatRef};

use crate::compress::{self, Compressed, CompressedLabels};
use crate::grams::{GramCells, Grams};
use crate::krylov::Krylov;
use crate::linalg::{column, into_vector, is_finite, product, zeros};
use crate::route::{Load, is_large};
use crate::{Classes, Error, Examples, GramOf, Lazy, PrincipalAxes, Products, Result, RowSource, RowWeights, Sds};

/// About how many numbers a block of streamed rows holds.
const BLOCK_VALUES: usize = 1 << 19;

/// Takes a block of rows and its labels.
pub(crate) type Visit<'a> = dyn FnMut(MatRef<'_, f64>, &[f64]) -> ControlFlow<()> + 'a;

enum Store {
    Memory(Mat<f64>),
    Stream(Box<dyn RowSource>),
}

struct Inputs {
    store: Store,
    compressed: Lazy<Compressed>,
    axes: Lazy<PrincipalAxes>,
    grams: GramCells,
}

#[derive(Default)]
pub(crate) struct Labels {
    /// The labels themselves. Those of streamed rows are read only for a large problem.
    values: Lazy<Vec<f64>>,
    compressed: Lazy<CompressedLabels>,
    moment: Lazy<Vec<f64>>,
    pub krylov: Mutex<Option<Krylov>>,
}

/// Inputs X and, perhaps, labels y. Clones and relabelled copies share the factorisations of X.
#[derive(Clone)]
pub struct Dataset {
    inputs: Arc<Inputs>,
    /// The labels of each target.
    labels: Option<Arc<[Labels]>>,
    /// The index of the target whose labels are y.
    target: usize,
    weights: Option<Arc<[f64]>>,
    most_bytes: f64,
    examples: Option<Arc<Examples>>,
}

impl Dataset {
    /// Unlabelled rows in memory.
    pub fn new(inputs: Mat<f64>) -> Result<Dataset> {
        if inputs.nrows() == 0 || inputs.ncols() == 0 {
            let (rows, columns) = inputs.shape();
            return Err(Error::data(format!("the inputs are {rows}×{columns}, but need a row and a column")));
        }
        if !is_finite(inputs.as_ref()) {
            return Err(Error::data("the inputs hold an infinite or NaN value"));
        }
        Ok(Dataset::of(Store::Memory(inputs)))
    }

    /// Rows that are read when needed.
    pub fn streamed(source: Box<dyn RowSource>) -> Dataset {
        let labels = source.has_labels().then(|| (0..source.targets()).map(|_| Labels::default()).collect());
        Dataset { labels, ..Dataset::of(Store::Stream(source)) }
    }

    /// As [`streamed`](Self::streamed), for a source that may have many targets. If the targets outnumber the features,
    /// the rows are held in memory, since each target's pass over a stream would read the labels of all.
    pub fn with_targets(source: Box<dyn RowSource>) -> Result<Dataset> {
        const FEW_TARGETS: usize = 16;
        let ((count, width), targets) = (source.shape(), source.targets());
        if targets <= width.max(FEW_TARGETS) {
            return Ok(Dataset::streamed(source));
        }
        let (inputs, all) = (source.tile(0..count, 0..width, &mut Vec::new())?.to_owned(), source.labels(0..count)?);
        let of_target = |target: usize| Labels {
            values: Lazy::ready(all[target..].iter().step_by(targets).copied().collect()),
            ..Labels::default()
        };
        Ok(Dataset { labels: Some((0..targets).map(of_target).collect()), ..Dataset::of(Store::Memory(inputs)) })
    }

    fn of(store: Store) -> Dataset {
        let (compressed, axes, grams) = Default::default();
        Dataset {
            inputs: Arc::new(Inputs { store, compressed, axes, grams }),
            labels: None,
            target: 0,
            weights: None,
            most_bytes: f64::INFINITY,
            examples: None,
        }
    }

    /// Sets a limit on memory. If the rows are large and ill conditioned, QR takes over only if it needs at most this
    /// many bytes.
    #[must_use]
    pub fn holding_at_most(self, most_bytes: f64) -> Dataset {
        Dataset { most_bytes, ..self }
    }

    /// The same rows, with the labels of one of their source's targets.
    #[must_use]
    pub fn with_target(&self, target: usize) -> Dataset {
        Dataset { target, ..self.clone() }
    }

    /// Records the row weights by which the rows have been [scaled](RowWeights::scale) already. An empty slice means none.
    #[must_use]
    pub fn weighted(self, weights: &[f64]) -> Dataset {
        Dataset { weights: (!weights.is_empty()).then(|| weights.into()), ..self }
    }

    /// Each row's weight.
    pub fn row_weights(&self) -> RowWeights<'_> {
        RowWeights(self.weights.as_deref().unwrap_or_default())
    }

    /// The sum of the rows' weights.
    pub fn total_weight(&self) -> f64 {
        self.row_weights().total(self.count())
    }

    /// Marks the rows as those of a linearised network's `examples`.
    #[must_use]
    pub fn of_network(self, examples: Examples) -> Dataset {
        Dataset { examples: Some(Arc::new(examples)), ..self }
    }

    /// The network's examples that the rows come from. `None` for the rows of a table.
    pub fn examples(&self) -> Option<&Arc<Examples>> {
        self.examples.as_ref()
    }

    /// The examples' classes, if the rows are labelled test examples of a classification.
    pub fn classes(&self) -> Option<&Classes> {
        self.examples()?.classes.as_ref()
    }

    /// The number of consecutive rows that belong to one example.
    pub fn block(&self) -> usize {
        self.examples().map_or(1, |examples| examples.block)
    }

    /// The same rows in memory, with these labels.
    pub fn with_labels(&self, values: Vec<f64>) -> Result<Dataset> {
        if matches!(self.inputs.store, Store::Stream(_)) {
            return Err(Error::data("streamed rows cannot be given other labels"));
        }
        if values.len() != self.count() {
            return Err(Error::data(format!("there are {} labels for {} rows", values.len(), self.count())));
        }
        if !values.iter().all(|label| label.is_finite()) {
            return Err(Error::data("the labels hold an infinite or NaN value"));
        }
        let labels = Labels { values: Lazy::ready(values), ..Labels::default() };
        Ok(Dataset { labels: Some(Arc::new([labels])), target: 0, ..self.clone() })
    }

    pub(crate) fn products(&self) -> &dyn Products {
        match &self.inputs.store {
            Store::Memory(inputs) => inputs,
            Store::Stream(source) => source.as_ref(),
        }
    }

    /// The rows, if they are in memory.
    pub fn held(&self) -> Option<MatRef<'_, f64>> {
        if let Store::Memory(inputs) = &self.inputs.store { Some(inputs.as_ref()) } else { None }
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.products().shape().0
    }

    /// The number of features, d.
    pub fn width(&self) -> usize {
        self.products().shape().1
    }

    /// Whether the rows have labels.
    pub fn has_labels(&self) -> bool {
        self.labels.is_some()
    }

    /// Whether the rows are used through their products.
    pub fn is_large(&self) -> bool {
        is_large(self.count(), self.width())
    }

    /// Whether the rows are large and sparse, so that a Gram matrix costs far more than many products do.
    pub fn is_large_and_sparse(&self) -> bool {
        self.is_large() && !self.products().is_dense()
    }

    /// Whether the rows are their own factor.
    pub(crate) fn is_wide(&self) -> bool {
        self.count() <= self.width()
    }

    pub(crate) fn shares_inputs(&self, other: &Dataset) -> bool {
        Arc::ptr_eq(&self.inputs, &other.inputs)
    }

    /// What decides whether QR can take over a problem of these rows and any `others`.
    pub(crate) fn load(&self, others: Option<&Dataset>) -> Load {
        let is_dense = self.products().is_dense() && others.is_none_or(|others| others.products().is_dense());
        let m = others.map_or(0, Dataset::count);
        Load {
            n: self.count(),
            m,
            d: self.width(),
            is_dense,
            is_network: self.examples().is_some(),
            most_bytes: self.most_bytes,
        }
    }

    /// About the rounding error of the variances over σ² in a model of these rows, if their Gram matrix was used for it.
    /// An error that makes the model useless is refused.
    pub fn gram_error(&self, sds: Sds) -> Result<f64> {
        let error = f64::EPSILON * (sds.prior() / sds.noise()).powi(2) * self.grams().known_norm().unwrap_or(0.0);
        Ok(if self.load(None).accepts(error)? { error } else { 0.0 })
    }

    pub(crate) fn grams(&self) -> Grams<'_> {
        Grams { products: self.products(), cells: &self.inputs.grams, most_bytes: self.most_bytes }
    }

    fn labels_of(&self, source: &dyn RowSource, rows: Range<usize>) -> Result<Vec<f64>> {
        Ok(source.labels(rows)?.into_iter().skip(self.target).step_by(source.targets().max(1)).collect())
    }

    /// Visits consecutive blocks of rows, each with its labels (empty if there are none), until `visit` breaks.
    pub fn for_each_block(&self, visit: &mut Visit<'_>) -> Result<()> {
        let (count, width) = self.products().shape();
        let least_rows = if width > BLOCK_VALUES / 8 { 1 } else { 16 };
        let (block_rows, mut buffer) = ((BLOCK_VALUES / width).clamp(least_rows, 4096), Vec::new());
        for rows in (0..count).step_by(block_rows).map(|first| first..count.min(first + block_rows)) {
            subspan_message::interrupt::checkpoint();
            let inputs = self.products().tile(rows.clone(), 0..width, &mut buffer)?;
            let flow = match &self.inputs.store {
                Store::Memory(_) if self.has_labels() => visit(inputs, &self.labels()?[rows]),
                Store::Memory(_) => visit(inputs, &[]),
                Store::Stream(source) => visit(inputs, &self.labels_of(source.as_ref(), rows)?),
            };
            if flow.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// X·P.
    pub(crate) fn times(&self, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
        self.products().times(0..self.count(), columns)
    }

    /// Xᵀ·U.
    pub(crate) fn transpose_times(&self, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let mut out = zeros(self.width(), columns.ncols());
        self.products().add_transpose_times(out.as_mut(), columns)?;
        Ok(out)
    }

    /// XᵀX times a matrix of d rows.
    pub fn gram_times(&self, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
        if !self.is_large() {
            let factor = self.factor()?;
            Ok(product(factor.transpose(), product(factor, columns).as_ref()))
        } else if self.is_wide() {
            self.transpose_times(self.times(columns)?.as_ref())
        } else {
            Ok(self.grams().operator(GramOf::Columns)?(columns))
        }
    }

    pub(crate) fn label_cells(&self) -> Result<&Labels> {
        self.labels.as_ref().and_then(|all| all.get(self.target)).ok_or_else(|| Error::data("the rows have no labels"))
    }

    /// Each row's label, as it is held.
    pub fn labels(&self) -> Result<&[f64]> {
        let values = self.label_cells()?.values.get(|| match &self.inputs.store {
            Store::Stream(source) => self.labels_of(source.as_ref(), 0..self.count()),
            Store::Memory(_) => Ok(Vec::new()),
        })?;
        Ok(values)
    }

    /// Xᵀy.
    pub fn cross_moment(&self) -> Result<&[f64]> {
        let moment = self.label_cells()?.moment.get(|| match self.is_large() {
            true => self.transpose_times(column(self.labels()?)).map(into_vector),
            false => Ok(into_vector(product(self.factor()?.transpose(), column(self.label_coordinates()?)))),
        })?;
        Ok(moment)
    }

    fn compressed(&self) -> Result<&Compressed> {
        self.inputs.compressed.get(|| match &self.inputs.store {
            Store::Memory(inputs) => compress::in_memory(inputs.as_ref()),
            Store::Stream(source) => compress::streamed(source.as_ref()),
        })
    }

    /// A matrix of min(n, d) rows with the same Gram matrix as X (step 1, before dividing by σ).
    pub fn factor(&self) -> Result<MatRef<'_, f64>> {
        match &self.inputs.store {
            Store::Memory(inputs) if self.is_wide() => Ok(inputs.as_ref()),
            _ => Ok(self.compressed()?.factor.as_ref()),
        }
    }

    pub(crate) fn compressed_labels(&self) -> Result<&CompressedLabels> {
        self.label_cells()?.compressed.get(|| match &self.inputs.store {
            _ if self.is_wide() => Ok(CompressedLabels { coordinates: self.labels()?.to_vec(), residual: 0.0 }),
            Store::Memory(_) => Ok(self.compressed()?.rotate(self.labels()?)),
            Store::Stream(_) => Ok(self.compressed()?.labels[self.target].clone()),
        })
    }

    /// The labels in the coordinates of [`factor`](Self::factor)'s rows: Qᵀy.
    pub fn label_coordinates(&self) -> Result<&[f64]> {
        Ok(&self.compressed_labels()?.coordinates)
    }

    /// The singular values and right singular vectors of the [`factor`](Self::factor).
    pub fn axes(&self) -> Result<&PrincipalAxes> {
        self.inputs.axes.get(|| PrincipalAxes::new(self.factor()?))
    }
}

impl std::fmt::Debug for Dataset {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Dataset({}×{})", self.count(), self.width())
    }
}

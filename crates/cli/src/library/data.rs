//! A user's table, in memory or in files.

use std::collections::BTreeMap;
use std::path::Path;

use faer::MatRef;
use subspan_engine::{DataSpec, MemoryTable, ProjectionSpec, SPLITS_TABLE, WEIGHTS_TABLE};
use toml::Table;

use super::{Error, ErrorKind, Result, Settings};

/// Rows to train on, and perhaps to test on. They are standardised unless [`options`](Self::options) says otherwise.
///
/// ```
/// use subspan::{Data, faer::mat};
///
/// let x = mat![[1.0, 20.0], [2.0, f64::NAN], [4.0, 35.0]];
/// let in_memory = Data::matrices(x.as_ref(), &[0.9, 2.1, 4.0]).options("missing = 'mean'")?;
/// let from_files = Data::file("train.csv", "strength").test_file("test.csv").options("drop = ['batch']")?;
/// # Ok::<(), subspan::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Data {
    /// The keys of `[data]`.
    options: Table,
    matrices: BTreeMap<&'static str, MemoryTable>,
    feature_names: Option<Vec<String>>,
}

/// What messages call the matrices.
const X: &str = "x_train";
const X_TEST: &str = "x_test";
const X_REFERENCE: &str = "x_reference";

impl Data {
    fn empty() -> Data {
        Data { options: Table::new(), matrices: BTreeMap::new(), feature_names: None }
    }

    fn with_matrix(mut self, key: &str, name: &'static str, values: MatRef<'_, f64>) -> Data {
        self.matrices
            .insert(name, MemoryTable::new(values.nrows(), values.ncols(), |row, column| values[(row, column)]));
        self.with_text(key, name)
    }

    fn with_text(mut self, key: &str, text: &str) -> Data {
        self.options.insert(key.into(), text.into());
        self
    }

    /// From n×d inputs and n labels, which it copies. NaN stands for a missing value.
    pub fn matrices(inputs: MatRef<'_, f64>, labels: &[f64]) -> Data {
        Data::empty().with_matrix("train", X, inputs).with_matrix(
            "train_labels",
            "y_train",
            subspan_core::linalg::column(labels),
        )
    }

    /// From n×d inputs and a matrix of labels with a column for each target. Both are copied.
    pub fn with_targets(inputs: MatRef<'_, f64>, labels: MatRef<'_, f64>) -> Data {
        let mut data = Data::empty().with_matrix("train", X, inputs).with_matrix("train_labels", "y_train", labels);
        data.options.insert("target".into(), Vec::from_iter(1..=labels.ncols() as i64).into());
        data
    }

    /// Gives each training row a weight. Only their ratios matter, unless the noise sd is given.
    pub fn weights(self, weights: &[f64]) -> Data {
        self.with_matrix("weights", WEIGHTS_TABLE, subspan_core::linalg::column(weights))
    }

    /// Gives the folds of a cross-validation. Each has an entry for every row: `Some(true)` if it holds the row out,
    /// `Some(false)` if it trains on the row, and `None` if it does not use the row.
    pub fn folds(mut self, folds: &[Vec<Option<bool>>]) -> Result<Data> {
        let Some(rows) = folds.first().map(Vec::len).filter(|&rows| folds.iter().all(|fold| fold.len() == rows)) else {
            return Err(Error::new(ErrorKind::Setting, "give one fold at least, each with an entry for every row"));
        };
        let role = |row: usize, fold: usize| folds[fold][row].map_or(0.0, |is_held| 1.0 + f64::from(is_held));
        self.matrices.insert(SPLITS_TABLE, MemoryTable::new(rows, folds.len(), role));
        self.options.insert("cv".into(), (folds.len() as i64).into());
        Ok(self)
    }

    /// From a table in any format that the command line reads. `target` names or numbers the column to predict.
    pub fn file(path: impl AsRef<Path>, target: &str) -> Data {
        Data::empty().with_text("train", &path.as_ref().to_string_lossy()).with_text("target", target)
    }

    /// Adds m×d test inputs.
    pub fn test_inputs(self, inputs: MatRef<'_, f64>) -> Data {
        self.with_matrix("test", X_TEST, inputs)
    }

    /// Adds the m test labels, which the RMSE, the NLL and the coverage need.
    pub fn test_labels(self, labels: &[f64]) -> Data {
        self.with_matrix("test_labels", "y_test", subspan_core::linalg::column(labels))
    }

    /// Adds a table of test rows.
    pub fn test_file(self, path: impl AsRef<Path>) -> Data {
        self.with_text("test", &path.as_ref().to_string_lossy())
    }

    /// Adds unlabelled rows like those that you will predict. The projection `optimal-reference` is built on them.
    pub fn reference_inputs(self, inputs: MatRef<'_, f64>) -> Data {
        self.with_matrix("reference", X_REFERENCE, inputs)
    }

    pub(super) fn has_reference(&self) -> bool {
        self.options.contains_key("reference")
    }

    /// Names the matrices' d columns, so that messages and a saved model can use the names.
    pub fn feature_names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Data {
        Data { feature_names: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets options from TOML text, such as `"cv = 5"`.
    ///
    /// The keys are those of an experiment's `[data]` of kind `files`, such as `split`, `ordered`, `weights`, `drop` or
    /// `target`, which may be a list.
    pub fn options(mut self, keys: &str) -> Result<Data> {
        self.options
            .extend(subspan_results::parse_table(keys).map_err(|problem| Error::new(ErrorKind::Setting, problem))?);
        Ok(self)
    }

    /// An experiment on these data, with no k yet.
    pub(super) fn experiment(
        &self,
        projections: Vec<ProjectionSpec>,
        settings: &Settings,
    ) -> Result<subspan_engine::Experiment> {
        let mut experiment = subspan_engine::Experiment::new(DataSpec::files(self.options.clone()), projections);
        experiment.model = settings.for_engine()?;
        for (&name, table) in &self.matrices {
            let names = self.feature_names.as_deref().filter(|_| [X, X_TEST, X_REFERENCE].contains(&name));
            experiment.root.tables.insert(name.into(), table.clone().named(names));
        }
        Ok(experiment)
    }
}

//! A model's predictions of a table's rows.

use std::iter::repeat_n;

use faer::{Mat, MatRef};
use subspan_core::linalg::is_finite;
use subspan_core::{Batch, Lazy};
use subspan_data::{FeatureStream, InputFile, KeptCell, ReadOptions};
use subspan_message::{Code, Notices, Text, key, quoted, text};

use super::Model;
use super::target::split;
use crate::chance::RowsOutside;
use crate::{Error, ErrorKind, Result};

/// About how many numbers of new rows are held at once.
const BATCH_VALUES: usize = 1 << 19;

/// Each batch costs one pass over the model, so sparse ones are long, and so are those for the full variance's axes.
const SPARSE_BATCH_ROWS: usize = 1 << 15;
const FULL_BATCH_ROWS: usize = 48;

impl Model {
    /// Starts to predict the rows of a table, which may be of any length. The columns to `keep` come with them.
    pub fn predict(&self, input: &InputFile, options: &ReadOptions, keep: &[String]) -> Result<Predictions<'_>> {
        Ok(Predictions {
            model: self,
            file: input.name.clone(),
            rows: FeatureStream::open(input, options, keep, &self.preparation)?,
            cohorts: self.preparation.cohorts(),
            inputs: Vec::new(),
            done: 0,
            predicted: 0,
            outside: vec![RowsOutside::default(); self.targets.len()],
            is_diagnosing: false,
        })
    }

    /// The outcome of each row, for each of some `targets` of one cohort.
    fn outcomes(&self, rows: &Batch<'_>, targets: &[usize]) -> Result<Vec<Vec<Outcome>>> {
        let full = split(self.full.get(self.preparation.cohort_of(targets[0])).map(AsRef::as_ref), rows)?;
        let of_target = |&index: &usize| {
            let (target, centre) = (&self.targets[index], self.preparation.label_means()[index]);
            let outcome = |(mean, sd): (f64, f64)| Outcome { mean: mean + centre, sd, distances: None };
            let mut outcomes = Vec::from_iter(target.predict(rows, full.as_ref())?.into_iter().map(outcome));
            if let Some((distances, limits)) = target.distances(rows)?.zip(target.limits()) {
                for (outcome, [t2, q]) in outcomes.iter_mut().zip(distances) {
                    outcome.distances = Some(Distances { t2, q, is_outside: !(t2 <= limits[0] && q <= limits[1]) });
                }
            }
            Ok(outcomes)
        };
        targets.iter().map(of_target).collect()
    }
}

/// What a model says of one row and one target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    /// The predictive mean.
    pub mean: f64,
    /// The predictive sd, noise included.
    pub sd: f64,
    /// The row's distances, if they were [asked for](Predictions::diagnosing).
    pub distances: Option<Distances>,
}

/// How far a row lies from the training rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Distances {
    /// T²: the squared Mahalanobis distance of the row's coordinates from those of the training rows.
    pub t2: f64,
    /// Q: the squared length of the row's part outside the subspace.
    pub q: f64,
    /// Whether T² or Q is beyond its limit, or the row has an unexpected new level, or no value at all.
    pub is_outside: bool,
}

/// A table's predictions, a batch at a time.
#[derive(Debug)]
pub struct Predictions<'a> {
    model: &'a Model,
    file: String,
    rows: FeatureStream<'a>,
    /// The targets of each cohort.
    cohorts: Vec<Vec<usize>>,
    inputs: Vec<f64>,
    /// The rows so far, and those of them that were not left out.
    done: usize,
    predicted: usize,
    /// For each target, how many of the predicted rows were outside its limits.
    outside: Vec<RowsOutside>,
    is_diagnosing: bool,
}

impl Predictions<'_> {
    /// Makes each outcome hold the row's distances too.
    pub fn diagnosing(self) -> Result<Self> {
        if self.model.targets.iter().any(|target| target.range.is_none()) {
            let problem = "the model has no limits to diagnose rows by, since no rows were held out when it was fitted, \
                           or an earlier version fitted it";
            return Err(Error::new(ErrorKind::Setting, problem).remedy(text!("fit it again with {}", key("calibrate"))));
        }
        Ok(Predictions { is_diagnosing: true, ..self })
    }

    /// Gives `work` the next rows as each cohort preprocesses them, with that cohort's targets. Returns what it gave for
    /// each target, and which rows are left out for their missing values. `None` at the end.
    fn with_next<T>(
        &mut self,
        work: impl Fn(&Batch<'_>, &[usize]) -> Result<Vec<T>>,
    ) -> Result<Option<(Vec<T>, Vec<bool>)>> {
        let (width, targets) = (self.model.targets[0].weights().len(), self.model.targets.len());
        let axes = self.model.full.iter().map(|full| full.values.len()).max().unwrap_or(1);
        let (mut given, last) = (Vec::new(), self.cohorts.len() - 1);
        let left_out = if self.rows.is_sparse() {
            let most = SPARSE_BATCH_ROWS.min(16 * BATCH_VALUES / axes.max(8 * targets)).max(1);
            let Some((rows, left_out)) = self.rows.read_sparse(most)? else { return Ok(None) };
            for ((cohort, targets), rows) in self.cohorts.iter().enumerate().zip(repeat_n(rows, last + 1)) {
                let rows = self.rows.preprocess_sparse(cohort, rows);
                given.extend(targets.iter().zip(work(&Batch::by_products(&rows, &Lazy::default()), targets)?));
            }
            left_out
        } else {
            let most = (BATCH_VALUES / width.max(targets)).clamp(axes.min(FULL_BATCH_ROWS), 4096);
            let count = self.rows.read(most, &mut self.inputs)?;
            if count == 0 {
                return Ok(None);
            }
            for (cohort, targets) in self.cohorts.iter().enumerate() {
                let inputs = if cohort < last { &mut self.inputs.clone() } else { &mut self.inputs };
                self.rows.preprocess(cohort, inputs);
                let rows = Batch::dense(MatRef::from_row_major_slice(inputs, count, width));
                given.extend(targets.iter().zip(work(&rows, targets)?));
            }
            self.inputs.iter().step_by(width).map(|value| value.is_nan()).collect()
        };
        given.sort_by_key(|(target, _)| **target);
        Ok(Some((given.into_iter().map(|(_, value)| value).collect(), left_out)))
    }

    /// The outcomes of the next rows, row by row, with one for each target. It is empty at the end.
    ///
    /// A row that is left out for its missing values keeps its places, as `None`.
    pub fn next_batch(&mut self) -> Result<Vec<Option<Outcome>>> {
        let model = self.model;
        let Some((outcomes, left_out)) = self.with_next(|rows, targets| model.outcomes(rows, targets))? else {
            self.warn_of_rows_outside();
            return Ok(Vec::new());
        };
        let (unfamiliar, mut batch) = (self.rows.take_unfamiliar(), Vec::new());
        for (row, is_left_out) in left_out.into_iter().enumerate() {
            self.done += 1;
            if is_left_out {
                batch.extend(repeat_n(None, outcomes.len()));
                continue;
            }
            self.predicted += 1;
            for (target, mut outcome) in outcomes.iter().map(|of_target| of_target[row]).enumerate() {
                if let Some((distances, [t2, q])) = outcome.distances.as_mut().zip(model.targets[target].limits()) {
                    distances.is_outside |= unfamiliar[row];
                    let is_near = distances.t2 <= 2.0 * t2 && distances.q <= 2.0 * q && !unfamiliar[row];
                    self.outside[target].all += usize::from(distances.is_outside);
                    self.outside[target].far += usize::from(!is_near);
                }
                outcome.distances = outcome.distances.filter(|_| self.is_diagnosing);
                let distances = outcome.distances.map_or(0.0, |of_row| of_row.t2 + of_row.q);
                if ![outcome.mean, outcome.sd, distances].iter().all(|value| value.is_finite()) {
                    let problem = format!(", data row {}: its values are too large to predict from", self.done);
                    return Err(Error::in_file(&self.file, problem)
                        .of_kind(ErrorKind::Numerical)
                        .remedy("check their units"));
                }
                batch.push(Some(outcome));
            }
        }
        Ok(batch)
    }

    /// Gives one warning, for the target that has the most rows outside its limits.
    fn warn_of_rows_outside(&mut self) {
        let (targets, rows) = (&self.model.targets, self.predicted);
        let has_too_many = |&(target, outside): &(usize, &RowsOutside)| {
            let range = targets[target].range.as_ref();
            range.is_some_and(|range| outside.are_too_many(rows, range.limit_rows, targets.len()))
        };
        let worst = self.outside.iter().enumerate().filter(has_too_many).max_by_key(|(_, outside)| outside.all);
        let Some((target, RowsOutside { all: outside, .. })) = worst else { return };
        let name = quoted(&self.model.preparation.columns.target_called(target));
        let of_target = if targets.len() > 1 { format!(" for {name}") } else { String::new() };
        let marking = if self.is_diagnosing { Text::default() } else { text!("; {} marks them", key("diagnose")) };
        let warning = text!(
            "{}: {outside} of {rows} rows lie outside the range of the training rows{of_target}, where about 5% would by \
             chance, so their predictions may be far off and their intervals too narrow{}",
            &self.file,
            marking
        );
        self.rows.notices_mut().warn_as(Code::RowsOutside, warning);
    }

    /// In place of their predictions, the next rows' coordinates in the [`bases`](Model::bases). There are no rows at the end.
    pub fn next_coordinates(&mut self) -> Result<Mat<f64>> {
        let all = &self.model.targets;
        let of_cohort = |rows: &Batch<'_>, targets: &[usize]| -> Result<Vec<Mat<f64>>> {
            targets.iter().map(|&target| rows.times(all[target].basis())).collect()
        };
        let Some((parts, left_out)) = self.with_next(of_cohort)? else {
            return Ok(Mat::zeros(0, all.iter().map(|target| target.basis.ncols()).sum()));
        };
        self.rows.take_unfamiliar();
        let columns = Vec::from_iter(parts.iter().flat_map(Mat::col_iter));
        let coordinates = Mat::from_fn(left_out.len(), columns.len(), |i, j| columns[j][i]);
        if !is_finite(coordinates.as_ref()) {
            return Err(Error::in_file(&self.file, " has a row that is empty, or whose values are too large"));
        }
        Ok(coordinates)
    }

    /// The names of the kept columns.
    pub fn kept_names(&self) -> &[String] {
        self.rows.kept_names()
    }

    /// The kept cells of the last batch, row by row.
    pub fn take_kept(&mut self) -> Vec<KeptCell> {
        self.rows.take_kept()
    }

    /// What was detected or left out so far. Warnings about the values come at the end.
    pub fn notices(&self) -> &Notices {
        self.rows.notices()
    }
}

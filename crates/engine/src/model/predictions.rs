//! A model's predictions of a table's rows.

use faer::{Mat, MatRef};
use subspan_core::linalg::is_finite;
use subspan_core::{Batch, Lazy, Span};
use subspan_data::{FeatureStream, InputFile, KeptCell, ReadOptions};
use subspan_message::{Notices, key, set, text};

use super::Model;
use super::target::split;
use crate::{Error, ErrorKind, Result};

/// About how many numbers of new rows are held at once.
const BATCH_VALUES: usize = 1 << 19;

/// Each batch costs one pass over the model, so sparse ones are long, and so are those for the full variance's axes.
const SPARSE_BATCH_ROWS: usize = 1 << 15;
const FULL_BATCH_ROWS: usize = 48;

/// How many sds on either side of a predictive mean hold this `share` of the labels.
pub fn interval_sds(share: f64) -> Result<f64> {
    if !(share > 0.0 && share < 1.0) {
        let problem = text!("{} is not a share between 0 and 1", set("interval", share));
        return Err(Error::setting("interval", problem).remedy("give one such as 0.95"));
    }
    let (mut low, mut high) = (0.0, 10.0);
    for _ in 0..64 {
        let middle = 0.5 * (low + high);
        if libm::erfc(middle / std::f64::consts::SQRT_2) > 1.0 - share { low = middle } else { high = middle }
    }
    Ok(high)
}

impl Model {
    /// Starts to predict the rows of a table, which may be of any length. The columns to `keep` come with them.
    pub fn predict(&self, input: &InputFile, options: &ReadOptions, keep: &[String]) -> Result<Predictions<'_>> {
        let rows = FeatureStream::open(input, options, keep, &self.preparation)?;
        Ok(Predictions { model: self, file: input.name.clone(), rows, inputs: Vec::new(), done: 0, spans: Vec::new() })
    }

    /// For each target, those of each row.
    fn outcomes(&self, rows: &Batch<'_>, spans: &[Span]) -> Result<Vec<Vec<Outcome>>> {
        let (full, mut all) = (split(self.full.as_deref(), rows)?, Vec::new());
        for (index, (target, centre)) in self.targets.iter().zip(self.preparation.label_means()).enumerate() {
            let outcome = |(mean, sd): (f64, f64)| Outcome { mean: mean + centre, sd, distances: None };
            let mut outcomes = Vec::from_iter(target.predict(rows, full.as_ref())?.into_iter().map(outcome));
            if let Some((range, span)) = target.range.as_ref().zip(spans.get(index)) {
                for (outcome, [t2, q]) in outcomes.iter_mut().zip(range.cloud.distances(rows, target.basis(), span)?) {
                    outcome.distances =
                        Some(Distances { t2, q, is_outside: t2 > range.limits[0] || q > range.limits[1] });
                }
            }
            all.push(outcomes);
        }
        Ok(all)
    }
}

/// What a model says of one row and one target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    /// The predictive mean.
    pub mean: f64,
    /// The predictive sd, noise included.
    pub sd: f64,
    /// If they were [asked for](Predictions::diagnosing).
    pub distances: Option<Distances>,
}

/// How far a row lies from the training rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Distances {
    /// The squared Mahalanobis distance of its coordinates.
    pub t2: f64,
    /// The squared length of what those leave of it.
    pub q: f64,
    /// Whether either is beyond its limit, or the row has a level that training never saw, or no value at all.
    pub is_outside: bool,
}

/// A table's predictions, a batch at a time.
#[derive(Debug)]
pub struct Predictions<'a> {
    model: &'a Model,
    file: String,
    rows: FeatureStream<'a>,
    inputs: Vec<f64>,
    done: usize,
    /// Of each target's basis, if the rows are diagnosed.
    spans: Vec<Span>,
}

impl Predictions<'_> {
    /// The same, which also gives each row's distances.
    pub fn diagnosing(self) -> Result<Self> {
        if self.model.targets.iter().any(|target| target.range.is_none()) {
            let problem = "the model has no limits to diagnose rows by, since no rows were held out when it was fitted, \
                           or an earlier version fitted it";
            return Err(Error::new(ErrorKind::Setting, problem).remedy(text!("fit it again with {}", key("calibrate"))));
        }
        let spans = self.model.targets.iter().map(|target| Span::of(target.basis())).collect::<Result<_>>()?;
        Ok(Predictions { spans, ..self })
    }

    /// Gives `work` the next rows, and says which of them are left out for their missing values. `None` at the end.
    fn with_next<T>(&mut self, work: impl FnOnce(&Batch<'_>, &[Span]) -> Result<T>) -> Result<Option<(T, Vec<bool>)>> {
        let (width, axes) =
            (self.model.targets[0].weights().len(), self.model.full.as_ref().map(|full| full.values.len()));
        if self.rows.is_sparse() {
            let most = SPARSE_BATCH_ROWS.min(16 * BATCH_VALUES / axes.unwrap_or(1)).max(1);
            let Some((rows, left_out)) = self.rows.read_sparse(most)? else { return Ok(None) };
            return Ok(Some((work(&Batch::by_products(&rows, &Lazy::default()), &self.spans)?, left_out)));
        }
        let least = axes.map_or(1, |axes| axes.min(FULL_BATCH_ROWS));
        let count = self.rows.read((BATCH_VALUES / width).clamp(least, 4096), &mut self.inputs)?;
        let rows = MatRef::from_row_major_slice(&self.inputs, count, width);
        let left_out = rows.col(0).iter().map(|value| value.is_nan()).collect();
        (count > 0).then(|| Ok((work(&Batch::dense(rows), &self.spans)?, left_out))).transpose()
    }

    /// The outcomes of the next rows, row by row, with one for each target. It is empty at the end.
    ///
    /// A row that is left out for its missing values keeps its places, as `None`.
    pub fn next_batch(&mut self) -> Result<Vec<Option<Outcome>>> {
        let model = self.model;
        let Some((outcomes, left_out)) = self.with_next(|rows, spans| model.outcomes(rows, spans))? else {
            return Ok(Vec::new());
        };
        let (unfamiliar, mut batch) = (self.rows.take_unfamiliar(), Vec::new());
        for (row, is_left_out) in left_out.into_iter().enumerate() {
            self.done += 1;
            for mut outcome in outcomes.iter().map(|of_target| of_target[row]) {
                outcome.distances.iter_mut().for_each(|own| own.is_outside |= unfamiliar[row]);
                let distances = outcome.distances.map_or(0.0, |own| own.t2 + own.q);
                if !is_left_out && ![outcome.mean, outcome.sd, distances].iter().all(|value| value.is_finite()) {
                    let problem = format!(", data row {}: its values are too large to predict from", self.done);
                    return Err(Error::in_file(&self.file, problem)
                        .of_kind(ErrorKind::Numerical)
                        .remedy("check their units"));
                }
                batch.push((!is_left_out).then_some(outcome));
            }
        }
        Ok(batch)
    }

    /// In place of their predictions, the next rows' coordinates in the [`bases`](Model::bases). There are no rows at the end.
    pub fn next_coordinates(&mut self, bases: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let coordinates =
            self.with_next(|rows, _| rows.times(bases))?.map_or(Mat::zeros(0, bases.ncols()), |next| next.0);
        self.rows.take_unfamiliar();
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

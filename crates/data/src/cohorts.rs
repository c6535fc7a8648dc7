//! Gives each of several targets all the rows that have its label.
//!
//! The targets whose labels are missing in the same rows are a *cohort*. They share their preprocessing, their folds
//! and their factorisations. All cohorts have the same features, so a level that one lacks is a constant column to it.

use std::collections::HashMap;
use std::sync::Arc;

use subspan_message::{Notices, Result};

use crate::held_out::Pool;
use crate::load::Loaded;
use crate::recipe::{Prepared, Recipe};
use crate::repeats;
use crate::sink::{Sink, Tallied};
use crate::store::Store;

/// The rows of one cohort. Their labels are those of its targets alone.
#[derive(Debug)]
pub struct Cohort {
    /// The cohort's rows, preprocessed by the cohort's own training rows.
    pub rows: Prepared,
    /// The cohort's training rows before preprocessing, to be cross-validated.
    pub pool: Pool,
}

/// The cohorts of a table. The rows of each are collected only when they are asked for.
#[derive(Debug)]
pub struct Cohorts<'a> {
    loaded: &'a Loaded,
    /// The targets of each cohort. The cohorts are in the order of their first targets.
    pub targets: Vec<Vec<usize>>,
    /// All the labels of the training rows, and of the test rows. They are held only if some are missing.
    labels: [Vec<f64>; 2],
}

impl Loaded {
    /// The table's cohorts. There is only one, unless some rows lack some of their labels.
    pub fn cohorts(&self) -> Result<Cohorts<'_>> {
        let count = self.pool.store.targets();
        if !self.has_label_gaps {
            return Ok(Cohorts { loaded: self, targets: vec![(0..count).collect()], labels: Default::default() });
        }
        let of_test = self.coded_test.as_ref().map(|test| test.store.labels(0..test.store.rows)).transpose()?;
        let labels = [self.pool.store.labels(0..self.pool.count())?, of_test.unwrap_or_default()];
        let (mut targets, mut known): (Vec<Vec<usize>>, _) = (Vec::new(), HashMap::new());
        for target in 0..count {
            let of_target = labels.iter().flat_map(|all| all.iter().skip(target).step_by(count));
            let cohort = *known.entry(Vec::from_iter(of_target.map(|label| label.is_nan()))).or_insert(targets.len());
            targets.resize_with(known.len(), Vec::new);
            targets[cohort].push(target);
        }
        Ok(Cohorts { loaded: self, targets, labels })
    }
}

impl Cohorts<'_> {
    /// The rows of the cohort with this index.
    pub fn collect(&self, index: usize) -> Result<Cohort> {
        let Loaded { train, test, reference, preparation, pool, coded_test, suspect_lines, .. } = self.loaded;
        let suspect_lines = suspect_lines.clone();
        if !self.loaded.has_label_gaps {
            let (train, test, reference) = (train.clone(), test.clone(), reference.clone());
            let rows = Prepared { train, test, reference, preparation: preparation.clone(), suspect_lines };
            return Ok(Cohort { rows, pool: pool.clone() });
        }
        let (targets, Recipe { options, weighting, columns, lexicons, files, reference }) =
            (&self.targets[index], &*pool.recipe);
        let mut train = self.labelled(&pool.store, &self.labels[0], targets)?;
        let test = coded_test.as_ref().map(|test| self.labelled(&test.store, &self.labels[1], targets)).transpose()?;
        if let Some(store) = Arc::get_mut(&mut train.store).filter(|_| pool.is_random()) {
            repeats::group(store, preparation.columns.encoded_width(), options.cv, &mut Notices::default())?;
        }
        let recipe = Recipe {
            options: options.clone(),
            weighting: *weighting,
            columns: columns.of_targets(targets),
            lexicons: lexicons.clone(),
            files: files.clone(),
            reference: reference.clone(),
        };
        let (store, test) = (train.store.clone(), test.filter(|test| test.store.rows > 0));
        let rows = recipe.prepare_with(preparation.columns.of_targets(targets), train, test, None)?;
        Ok(Cohort { rows: Prepared { suspect_lines, ..rows }, pool: pool.of_part(store, recipe) })
    }

    /// The rows that have labels for these `targets`, or all of them if they have no `labels` at all.
    fn labelled(&self, store: &Store, labels: &[f64], targets: &[usize]) -> Result<Tallied> {
        let (mut sink, mut row_labels) = (Sink::new(store.width), Vec::new());
        store.for_each_input(|row, features| {
            row_labels.clear();
            row_labels.extend(targets.iter().filter_map(|target| labels.get(row * store.targets() + target)));
            match row_labels.first() {
                Some(label) if f64::is_nan(*label) => Ok(()),
                _ => sink.push(features, store.beside(row, &row_labels)),
            }
        })?;
        let mut rows = sink.finish(&store.file)?;
        self.loaded.pool.recipe.weighting.apply(&mut rows).map(|()| rows)
    }
}

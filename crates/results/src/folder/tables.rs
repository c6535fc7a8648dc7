//! Writing `results.csv`, `groups.csv` and `trials.csv`.
//!
//! The csv crate quotes a cell only for the separator that it writes, and these files must survive any common one.

use std::io::Write;

use super::cells::{axis_cells, escape_formula, push_cell, push_number};
use crate::file_names::{EXPERIMENT_FILE, GROUPS_FILE, RESULTS_FILE, TRIALS_FILE};
use crate::{NO_K, Outline, Results};

pub(super) const RESULTS_COLUMNS: [&str; 6] = ["k", "projection", "metric", "mean", "se", "trials"];
pub(super) const GROUPS_COLUMNS: [&str; 6] = ["k", "projection", "metric", "group", "mean", "trials"];

pub(super) const TRIALS_COLUMNS: [&str; 5] = ["k", "projection", "metric", "trial", "value"];

impl Results {
    /// The names and bytes of the tables and of `experiment.toml`.
    pub fn files(&self) -> Vec<(String, Vec<u8>)> {
        let (results, groups, trials) = self.tables();
        let mut files = vec![
            (RESULTS_FILE.to_owned(), results),
            (GROUPS_FILE.to_owned(), groups),
            (EXPERIMENT_FILE.to_owned(), self.experiment.clone().into_bytes()),
        ];
        files.extend(self.outline.keeps_trials.then(|| (TRIALS_FILE.to_owned(), trials)));
        files
    }

    /// The three tables, built in one pass since their lines start alike.
    fn tables(&self) -> (Vec<u8>, Vec<u8>, Vec<u8>) {
        let outline = &self.outline;
        let cells: Vec<_> = outline.swept().map(|(axis, member)| (axis, axis_cells(member))).collect();
        let row_end = format!(",{}\n", outline.trials);
        let around_groups: Vec<_> = (outline.group_trials.iter().enumerate())
            .map(|(group, trials)| (format!("{group},"), format!(",{trials}\n")))
            .collect();
        let mut results = header(outline, &RESULTS_COLUMNS);
        let mut groups = header(outline, &GROUPS_COLUMNS);
        let mut trials = header(outline, &TRIALS_COLUMNS);
        // A guess at the length of a line, which saves most of the copying as the tables grow.
        let line_length = 48 + 8 * cells.len();
        results.reserve(self.rows.len() * (line_length + 20));
        groups.reserve(self.rows.len() * around_groups.len() * line_length);
        let mut keys = Vec::new();
        for rows in self.rows.chunk_by(|a, b| a.point == b.point) {
            keys.clear();
            let coordinates = outline.coordinates(rows[0].point);
            for (axis, cells) in &cells {
                push_cell(&mut keys, &cells[coordinates[*axis]]);
            }
            let point_length = keys.len();
            for row in rows {
                keys.truncate(point_length);
                // Writing to a vector cannot fail.
                let _ = if row.k == NO_K { write!(keys, ",") } else { write!(keys, "{},", row.k) };
                push_cell(&mut keys, &escape_formula(&row.projection));
                push_cell(&mut keys, row.metric.name());

                results.extend_from_slice(&keys);
                push_number(&mut results, row.mean);
                results.push(b',');
                if let Some(se) = row.se {
                    push_number(&mut results, se);
                }
                results.extend_from_slice(row_end.as_bytes());

                for (&mean, (before, after)) in row.groups.iter().zip(&around_groups) {
                    groups.extend_from_slice(&keys);
                    groups.extend_from_slice(before.as_bytes());
                    push_number(&mut groups, mean);
                    groups.extend_from_slice(after.as_bytes());
                }
                for (trial, &value) in row.trials.iter().enumerate() {
                    trials.extend_from_slice(&keys);
                    let _ = write!(trials, "{trial},");
                    push_number(&mut trials, value);
                    trials.push(b'\n');
                }
            }
        }
        (results, groups, trials)
    }
}

fn header(outline: &Outline, columns: &[&str]) -> Vec<u8> {
    let mut line = Vec::new();
    for (_, axis) in outline.swept() {
        push_cell(&mut line, &escape_formula(&axis.key));
    }
    line.extend_from_slice(columns.join(",").as_bytes());
    line.push(b'\n');
    line
}

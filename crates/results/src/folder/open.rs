//! Reading a results folder back.

use std::fs;
use std::path::Path;
use std::str::FromStr;

use csv::StringRecord;

use super::cells::restore;
use super::manifest::{Manifest, Record};
use super::points::PointReader;
use super::tables::{GROUPS_COLUMNS, RESULTS_COLUMNS, TRIALS_COLUMNS};
use super::{EXPERIMENT_FILE, GROUPS_FILE, MANIFEST_FILE, RESULTS_FILE, TRIALS_FILE};
use crate::{Error, Metric, Results, Row};

impl Results {
    /// Reads a folder that [`write_folder`](crate::write_folder) wrote, in this version or an earlier one.
    pub fn open(dir: &Path) -> Result<Results, Error> {
        let record = Manifest::read(dir)?.into_record(dir)?;
        check_record(&record).map_err(|reason| Error::damaged(&dir.join(MANIFEST_FILE), reason))?;

        let mut rows = Vec::new();
        read_table(dir, RESULTS_FILE, RESULTS_COLUMNS, &record, |point, [k, projection, metric, mean, se, _]| {
            rows.push(Row {
                point,
                k: parse_k(k)?,
                projection: restore(projection).to_owned(),
                metric: Metric::from_name(metric).ok_or_else(|| format!("`{metric}` is not a metric"))?,
                mean: parse(mean)?,
                se: if se.is_empty() { None } else { Some(parse(se)?) },
                groups: Vec::new(),
                trials: Vec::new(),
            });
            Ok(())
        })?;

        // Groups come in the order of their rows.
        let mut next = 0;
        read_table(dir, GROUPS_FILE, GROUPS_COLUMNS, &record, |point, [k, projection, metric, group, mean, _]| {
            let keys = (point, parse_k(k)?, restore(projection), metric, parse(group)?);
            let is_its_row =
                |row: &Row| keys == (row.point, row.k, &row.projection, row.metric.name(), row.groups.len());
            next += rows[next..].iter().position(is_its_row).ok_or("this group has no row in results.csv")?;
            rows[next].groups.push(parse(mean)?);
            Ok(())
        })?;

        if record.outline.keeps_trials {
            let mut next = 0;
            read_table(dir, TRIALS_FILE, TRIALS_COLUMNS, &record, |point, [k, projection, metric, trial, value]| {
                let keys = (point, parse_k(k)?, restore(projection), metric, parse(trial)?);
                let is_its_row =
                    |row: &Row| keys == (row.point, row.k, &row.projection, row.metric.name(), row.trials.len());
                next += rows[next..].iter().position(is_its_row).ok_or("this trial has no row in results.csv")?;
                rows[next].trials.push(parse(value)?);
                Ok(())
            })?;
        }
        let Record {
            outline,
            experiment,
            program_version,
            inputs,
            fits,
            warnings,
            warning_parts,
            failures,
            verdict,
            timings,
            ..
        } = record;
        let path = dir.join(EXPERIMENT_FILE);
        let from_file = || String::from_utf8(read(&path)?).map_err(|_| Error::damaged(&path, "it is not UTF-8 text"));
        let experiment = experiment.map_or_else(from_file, Ok)?;
        let is_whole = failures.is_empty() && outline.projections.iter().all(|own| own.largest_k.is_none());
        if is_whole && rows.len() < outline.points().saturating_mul(outline.k_count()) {
            return Err(Error::damaged(&dir.join(RESULTS_FILE), "it has fewer rows than run.json describes"));
        }
        let warnings =
            if warning_parts.is_empty() { warnings.into_iter().map(Into::into).collect() } else { warning_parts };
        Ok(Results { outline, rows, experiment, program_version, inputs, fits, warnings, failures, verdict, timings })
    }
}

/// What the methods of `Outline` take for granted.
fn check_record(record: &Record) -> Result<(), &'static str> {
    if !record.outline.is_consistent() {
        return Err("its sweep is empty, uneven or too large, or it lacks k, projections or metrics");
    }
    let mut points = record.fits.iter().map(|fit| fit.point).chain(record.failures.iter().map(|failed| failed.point));
    if points.any(|point| point >= record.outline.points()) { Err("a point lies outside the sweep") } else { Ok(()) }
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    if !path.is_file() {
        return Err(Error::damaged(path, "it is missing"));
    }
    fs::read(path).map_err(Error::io("read", path))
}

fn parse<T: FromStr>(cell: &str) -> Result<T, String> {
    cell.parse().map_err(|_| format!("`{cell}` is not a number"))
}

fn parse_k(cell: &str) -> Result<usize, String> {
    if cell.is_empty() { Ok(crate::NO_K) } else { parse(cell) }
}

/// Whether the bytes are those written, allowing for version control that changed the line ends.
fn has_checksum(bytes: &[u8], expected: u32) -> bool {
    crc32fast::hash(bytes) == expected
        || crc32fast::hash(String::from_utf8_lossy(bytes).replace("\r\n", "\n").as_bytes()) == expected
}

/// Hands each line's sweep point and its cells in `columns` to `take`. Other columns are ignored.
fn read_table<const N: usize>(
    dir: &Path,
    name: &str,
    columns: [&str; N],
    record: &Record,
    mut take: impl FnMut(usize, [&str; N]) -> Result<(), String>,
) -> Result<(), Error> {
    let path = dir.join(name);
    let damaged = |reason: String| Error::damaged(&path, reason);
    let bytes = read(&path)?;
    if !record.crc32.get(name).is_some_and(|&expected| has_checksum(&bytes, expected)) {
        return Err(damaged("its checksum is not the one in run.json, so it was edited or is another run's".into()));
    }

    let mut reader = csv::Reader::from_reader(bytes.as_slice());
    let header = reader.headers().map_err(|error| damaged(error.to_string()))?.clone();
    let position = |column: &str| {
        header.iter().position(|cell| cell == column).ok_or_else(|| damaged(format!("it has no column `{column}`")))
    };
    let mut positions = [0; N];
    for (found, column) in positions.iter_mut().zip(columns) {
        *found = position(column)?;
    }
    let (mut points, mut cells) = (PointReader::new(&record.outline, position)?, StringRecord::new());
    while reader.read_record(&mut cells).map_err(|error| damaged(error.to_string()))? {
        points
            .read(&cells)
            .and_then(|point| take(point, positions.map(|position| &cells[position])))
            .map_err(|reason| damaged(format!("line {}: {reason}", cells.position().map_or(0, csv::Position::line))))?;
    }
    Ok(())
}

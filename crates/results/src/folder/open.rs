//! Reading a results folder back.

use std::fs;
use std::path::Path;
use std::str::FromStr;

use csv::StringRecord;
use subspan_message::Result;

use super::cells::unescape_formula;
use super::manifest::{Checksums, Manifest};
use super::points::PointReader;
use super::tables::{GROUPS_COLUMNS, RESULTS_COLUMNS, TRIALS_COLUMNS};
use crate::error::{damaged, failed};
use crate::file_names::{EXPERIMENT_FILE, GROUPS_FILE, MANIFEST_FILE, RESULTS_FILE, TRIALS_FILE};
use crate::{Metric, Outline, Results, Row};

impl Results {
    /// Reads a folder that [`write_folder`](crate::write_folder) wrote, in this version or an earlier one.
    pub fn open(dir: &Path) -> Result<Results> {
        let (mut results, crc32) = Manifest::read(dir)?.into_results(dir)?;
        check_consistent(&results).map_err(|reason| damaged(&dir.join(MANIFEST_FILE), reason))?;
        let outline = &results.outline;
        let mut rows = Vec::new();
        read_table(
            dir,
            RESULTS_FILE,
            RESULTS_COLUMNS,
            outline,
            &crc32,
            |point, [k, projection, metric, mean, se, _]| {
                rows.push(Row {
                    point,
                    k: parse_k(k)?,
                    projection: unescape_formula(projection).to_owned(),
                    metric: Metric::from_name(metric).ok_or_else(|| format!("`{metric}` is not a metric"))?,
                    mean: parse(mean)?,
                    se: if se.is_empty() { None } else { Some(parse(se)?) },
                    groups: Vec::new(),
                    trials: Vec::new(),
                });
                Ok(())
            },
        )?;

        // Groups and trials come in the order of their rows.
        let mut add_to_rows = |name: &str, columns: [&str; 5], list: fn(&mut Row) -> &mut Vec<f64>| {
            let mut next = 0;
            read_table(dir, name, columns, outline, &crc32, |point, [k, projection, metric, index, value]| {
                let (keys, index) =
                    ((point, parse_k(k)?, unescape_formula(projection), metric), parse::<usize>(index)?);
                let is_its_row = |row: &mut Row| {
                    list(row).len() == index && keys == (row.point, row.k, &row.projection, row.metric.name())
                };
                let orphan = || format!("this {} has no row in results.csv", columns[3]);
                next += rows[next..].iter_mut().position(is_its_row).ok_or_else(orphan)?;
                list(&mut rows[next]).push(parse(value)?);
                Ok(())
            })
        };
        add_to_rows(GROUPS_FILE, std::array::from_fn(|column| GROUPS_COLUMNS[column]), |row| &mut row.groups)?;
        if outline.keeps_trials {
            add_to_rows(TRIALS_FILE, TRIALS_COLUMNS, |row| &mut row.trials)?;
        }
        let is_whole = results.failures.is_empty() && outline.projections.iter().all(|info| info.largest_k.is_none());
        if is_whole && rows.len() < outline.points().saturating_mul(outline.k_count()) {
            return Err(damaged(&dir.join(RESULTS_FILE), "it has fewer rows than run.json describes"));
        }
        // The first folders kept the text only in the file, which users may edit.
        if results.experiment.is_empty() {
            let path = dir.join(EXPERIMENT_FILE);
            results.experiment = String::from_utf8(read(&path)?).map_err(|_| damaged(&path, "it is not UTF-8 text"))?;
        }
        Ok(Results { rows, ..results })
    }
}

/// What the methods of `Outline` take for granted.
fn check_consistent(Results { outline, fits, failures, .. }: &Results) -> Result<(), &'static str> {
    if !outline.is_consistent() {
        return Err("its sweep is empty, uneven or too large, or it lacks k, projections or metrics");
    }
    let mut points = fits.iter().map(|fit| fit.point).chain(failures.iter().map(|failed| failed.point));
    if points.any(|point| point >= outline.points()) { Err("a point lies outside the sweep") } else { Ok(()) }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    if !path.is_file() {
        return Err(damaged(path, "it is missing"));
    }
    fs::read(path).map_err(failed("read", path))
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
    outline: &Outline,
    crc32: &Checksums,
    mut take: impl FnMut(usize, [&str; N]) -> Result<(), String>,
) -> Result<()> {
    let path = dir.join(name);
    let damaged = |reason: String| damaged(&path, reason);
    let bytes = read(&path)?;
    if !crc32.get(name).is_some_and(|&expected| has_checksum(&bytes, expected)) {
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
    let (mut points, mut cells) = (PointReader::new(outline, position)?, StringRecord::new());
    while reader.read_record(&mut cells).map_err(|error| damaged(error.to_string()))? {
        points
            .read(&cells)
            .and_then(|point| take(point, positions.map(|position| &cells[position])))
            .map_err(|reason| damaged(format!("line {}: {reason}", cells.position().map_or(0, csv::Position::line))))?;
    }
    Ok(())
}

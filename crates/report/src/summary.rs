//! The short table that a run prints.

use subspan_results::{Metric, Outline, Results, Saw, Subject};

use crate::format::{WIDTH, counted, format_row, saw_in_words, shorten, text_table};
use crate::rows::{Case, case_cells, case_count, case_keys, metrics_by_interest, row, sources, spread_cases};

const MAX_ROWS: usize = 21;
const MAX_CELL: usize = 28;
const MAX_SAW_LINES: usize = 6;

/// A header and its cells.
type Column = (String, Vec<String>);

/// Means ± standard errors and what each method saw, in about 30 lines of 100 columns. A note says what is left out.
pub fn summary(results: &Results) -> String {
    let outline = &results.outline;
    let metrics = metrics_by_interest(outline);
    let Some(&main) = metrics.first() else { return String::new() };
    let fits_by_metric = case_count(outline) * sources_of_all(outline).len() <= MAX_ROWS;
    let by_projection = if fits_by_metric { None } else { by_projection(results, main) };
    let subject = if by_projection.is_some() { format!("{main}: mean") } else { "Mean".to_owned() };
    let (columns, shown) = by_projection.unwrap_or_else(|| by_metric(results, &metrics));

    let mut lines: Vec<String> = [outline.title.clone()].into_iter().filter(|title| !title.is_empty()).collect();
    lines.push(match outline.trials {
        1 => format!("{subject} of 1 trial"),
        trials => format!("{subject} ± standard error over {trials} trials"),
    });
    let header: Vec<&str> = columns.iter().map(|(name, _)| name.as_str()).collect();
    let count = columns.first().map_or(0, |(_, cells)| cells.len());
    let rows: Vec<Vec<String>> =
        (0..count).map(|index| columns.iter().map(|(_, cells)| cells[index].clone()).collect()).collect();
    lines.extend(text_table(&header, &rows).lines().map(str::to_owned));

    let all = [(case_count(outline), "setting"), (outline.projections.len(), "projection"), (metrics.len(), "metric")];
    let partial = shown.into_iter().zip(all).filter(|(shown, (all, _))| shown < all);
    let partial = Vec::from_iter(partial.map(|(shown, (all, noun))| format!("{shown} of {}", counted(all, noun))));
    if !partial.is_empty() {
        lines.push(format!("Showing {}; results.csv has them all.", partial.join(", ")));
    }
    lines.extend(saw_lines(outline));
    lines.iter().map(|line| shorten(line, WIDTH) + "\n").collect()
}

/// Columns, and how many settings, projections and metrics they show.
type Table = (Vec<Column>, [usize; 3]);

fn width(columns: &[Column]) -> usize {
    let widest =
        |(name, cells): &Column| cells.iter().chain([name]).map(|cell| cell.chars().count()).max().unwrap_or(0);
    columns.iter().map(|column| widest(column) + 2).sum::<usize>().saturating_sub(2)
}

/// Adds the column if there is room for it.
fn try_push(columns: &mut Vec<Column>, column: Column) -> bool {
    columns.push(column);
    let fits = width(columns) <= WIDTH;
    if !fits {
        columns.pop();
    }
    fits
}

/// The keys of `cases`, shortened until they leave room for numbers.
fn key_columns(outline: &Outline, cases: &[Case]) -> Vec<Column> {
    let cells: Vec<Vec<String>> = cases.iter().map(|&case| case_cells(outline, case)).collect();
    let within = |limit: usize| -> Vec<Column> {
        let column = |(index, key): (usize, subspan_results::Key)| {
            let name = key.name(outline);
            let name = if name.len() > limit { name.rsplit('.').next().unwrap_or(name) } else { name };
            (shorten(name, limit), cells.iter().map(|cells| shorten(&cells[index], limit)).collect())
        };
        case_keys(outline).enumerate().map(column).collect()
    };
    [MAX_CELL, 16, 10].into_iter().map(within).find(|columns| width(columns) <= WIDTH / 2).unwrap_or_else(|| within(7))
}

fn estimate(results: &Results, case: Case, source: Option<Subject>, metric: Metric) -> String {
    let has_failed = results.failures.iter().any(|failed| failed.point == case.0);
    let absent = || if has_failed { "-" } else { "" }.to_owned();
    source.and_then(|source| row(results, case, source, metric)).map_or_else(absent, format_row)
}

/// One metric, with a column for each projection, if they all fit.
fn by_projection(results: &Results, metric: Metric) -> Option<Table> {
    let outline = &results.outline;
    let cases = spread_cases(outline, MAX_ROWS);
    let column = |source: Subject, metric| {
        (
            shorten(source.label(outline), MAX_CELL),
            cases.iter().map(|&case| estimate(results, case, Some(source), metric)).collect(),
        )
    };
    let mut columns = key_columns(outline, &cases);
    if !sources(outline, metric, usize::MAX).into_iter().all(|source| try_push(&mut columns, column(source, metric))) {
        return None;
    }
    let has_floor = metric == Metric::Kl
        && outline.metrics.contains(&Metric::KlFloor)
        && try_push(&mut columns, column(Subject::Floor, Metric::KlFloor));
    Some((columns, [cases.len(), outline.projections.len(), 1 + usize::from(has_floor)]))
}

/// The projections, any other methods, and the full model if it has rows.
fn sources_of_all(outline: &Outline) -> Vec<Subject> {
    let full = outline.metrics.iter().any(|metric| metric.is_held_out()).then_some(Subject::Full);
    (0..outline.projections.len().min(MAX_ROWS - 1))
        .map(Subject::Projection)
        .chain((0..outline.others.len()).map(Subject::Other))
        .chain(full)
        .collect()
}

/// A line for each projection, with as many metrics as fit.
fn by_metric(results: &Results, metrics: &[Metric]) -> Table {
    let outline = &results.outline;
    let sources = sources_of_all(outline);
    let cases = spread_cases(outline, MAX_ROWS / sources.len().max(1));
    let lines: Vec<(Case, Subject)> =
        cases.iter().flat_map(|&case| sources.iter().map(move |&source| (case, source))).collect();
    let mut columns = key_columns(outline, &lines.iter().map(|&(case, _)| case).collect::<Vec<_>>());
    if let Some((_, ks)) = columns.last_mut() {
        ks.iter_mut().zip(&lines).filter(|(_, line)| !line.1.has_k()).for_each(|(k, _)| k.clear());
    }
    columns.push((
        "projection".to_owned(),
        lines.iter().map(|&(_, source)| shorten(source.label(outline), MAX_CELL)).collect(),
    ));
    let column = |metric: Metric| {
        let cell = |&(case, source): &(Case, Subject)| match source {
            Subject::Projection(index) => estimate(results, case, Subject::of(outline, index, metric), metric),
            _ => estimate(results, case, Some(source), metric),
        };
        (metric.to_string(), lines.iter().map(cell).collect())
    };
    let shown = metrics.iter().take_while(|&&metric| try_push(&mut columns, column(metric))).count();
    (columns, [cases.len(), outline.projections.len().min(MAX_ROWS - 1), shown])
}

/// A line for each set of projections that read the same things.
pub(crate) fn saw_lines(outline: &Outline) -> Vec<String> {
    let mut sets: Vec<(Saw, Vec<&str>)> = Vec::new();
    for projection in &outline.projections {
        match sets.iter_mut().find(|(saw, _)| *saw == projection.seen()) {
            Some((_, labels)) => labels.push(&projection.label),
            None => sets.push((projection.seen(), vec![&projection.label])),
        }
    }
    let line = |(saw, labels): &(Saw, Vec<&str>)| format!("Saw {}: {}", saw_in_words(*saw), labels.join(", "));
    let rest = (sets.len() > MAX_SAW_LINES).then(|| "report.html says what the others saw.".to_owned());
    sets.iter().take(MAX_SAW_LINES).map(line).chain(rest).collect()
}

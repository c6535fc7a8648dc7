//! Stored results as a table for a paper.
//!
//! One metric gets a line for each setting, and a column for each projection. Several get a column each, and the
//! projections become lines, so that the table stays narrow.

mod latex;

use std::collections::BTreeSet;

use subspan_message::{Error, ErrorKind, Result, Text, by_front, choices, text};
use subspan_results::{Key, Metric, Outline, Results, Row, Subject, Value, csv_cell, kept_indices};

use crate::format::{format_row, printable};
use crate::math::{Level, Typeset, runs};
use crate::names;
use crate::paired::rounding;
use crate::rows::{Case, case_count, case_keys, index_in, metrics_by_interest, row};
use crate::verdict::{OTHER, YARDSTICK};

/// How a table is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A `tabular` for the package booktabs.
    Latex,
    /// With pipes.
    Markdown,
    /// With every digit, and the standard errors in columns of their own.
    Csv,
}

/// A written table.
#[derive(Clone, Debug)]
pub struct Table {
    /// Its lines.
    pub text: String,
    /// What it lacks, or what its reader may stumble on.
    pub warnings: Vec<String>,
}

/// A row of the results, and whether it is the best of its setting and metric.
type Cell<'a> = Option<(&'a Row, bool)>;

struct Line<'a> {
    case: Case,
    /// Whose line it is, in a table of several metrics.
    subject: Option<Subject>,
    cells: Vec<Cell<'a>>,
}

struct Contents<'a> {
    outline: &'a Outline,
    metrics: Vec<Metric>,
    /// The keys that tell its settings apart, and the others.
    keys: (Vec<Key>, Vec<Key>),
    subjects: Vec<Subject>,
    lines: Vec<Line<'a>>,
}

/// The sign after a method's name, and what it means.
fn mark(outline: &Outline, source: Subject) -> Option<(&'static str, &'static str)> {
    match source {
        Subject::Projection(index) if outline.projections[index].is_yardstick() => {
            Some((YARDSTICK, "a yardstick, built on the test inputs"))
        }
        Subject::Other(_) => Some((OTHER, "another method, which the floor does not bind")),
        _ => None,
    }
}

/// What is wrong with one of the table's options.
fn refusal(option: &str, problem: String) -> Error {
    let option: Text = by_front(format!("--{option}"), option.to_owned());
    Error::new(ErrorKind::Setting, "").preceded_by(text!("{} {problem}", option))
}

/// The key and the indices that `KEY=VALUE,VALUE` keeps.
fn filter(outline: &Outline, written: &str) -> Result<(Key, Vec<usize>)> {
    let refuse = |problem: &str| refusal("where", format!("{written}: {problem}"));
    let (name, text) = written.split_once('=').ok_or_else(|| refuse("write KEY=VALUE, such as k=5"))?;
    let keys = Vec::from_iter(Key::named(outline).filter(|&key| key != Key::Metric));
    let unknown = || {
        refuse(&format!("no such key; {}", choices(name, &Vec::from_iter(keys.iter().map(|key| key.name(outline))))))
    };
    let key = *keys.iter().find(|key| key.name(outline) == name.trim()).ok_or_else(unknown)?;
    let known = |word: &str| {
        (0..key.count(outline)).map(|index| key.value(outline, index)).find(|value| value.to_string() == word)
    };
    let value =
        |word: &str| known(word).unwrap_or_else(|| word.parse().map_or(Value::Word(word.into()), Value::Number));
    let wanted = known(text).map_or_else(|| text.split(',').map(str::trim).map(value).collect(), |whole| vec![whole]);
    Ok((key, kept_indices(outline, key, &wanted, "it").map_err(|problem| refuse(&problem))?))
}

/// A table of the metrics with these `names`, or else of the main one. Each of the `filters` is `KEY=VALUE`, with one
/// value or several. `math` says whether dollar signs in legends set maths, which is otherwise as in the experiment.
pub fn table(
    results: &Results,
    names: &[String],
    filters: &[String],
    format: Format,
    math: Option<bool>,
) -> Result<Table> {
    let outline = &results.outline;
    let has_math = math.unwrap_or(outline.has_math);
    let mut metrics = Vec::from_iter(names.is_empty().then(|| metrics_by_interest(outline)[0]));
    for name in names.iter().map(|name| name.trim()) {
        let metric = outline.metrics.iter().find(|metric| metric.name() == name).ok_or_else(|| {
            let known = outline.metrics.iter().map(|metric| metric.name());
            refusal("metric", format!("{name}: that was not measured; {}", choices(name, &Vec::from_iter(known))))
        })?;
        metrics.extend(Some(*metric).filter(|metric| !metrics.contains(metric)));
    }
    let filters: Vec<_> = filters.iter().map(|written| filter(outline, written)).collect::<Result<_>>()?;
    let contents = Contents::new(results, metrics, &filters)?;
    let has_failed = |line: &&Line<'_>| results.failures.iter().any(|failed| failed.point == line.case.0);
    let failed = contents.lines.iter().filter(has_failed).count();
    let mut warnings =
        Vec::from_iter((failed > 0).then(|| format!("{failed} of its lines are of sweep points that failed")));
    let text = match format {
        Format::Latex => latex::write(&contents, has_math, &mut warnings),
        Format::Markdown => contents.markdown(has_math),
        Format::Csv => contents.csv(),
    };
    Ok(Table { text, warnings })
}

impl<'a> Contents<'a> {
    fn new(results: &'a Results, metrics: Vec<Metric>, filters: &[(Key, Vec<usize>)]) -> Result<Contents<'a>> {
        let outline = &results.outline;
        let (of_settings, of_projections): (Vec<_>, Vec<_>) = filters.iter().partition(|(key, _)| key.is_setting());
        let mut projections: Vec<usize> = of_projections.iter().flat_map(|(_, kept)| kept).copied().collect();
        if of_projections.is_empty() {
            projections.extend(0..Key::Projection.count(outline));
        }
        let subjects_of = |&metric: &Metric| {
            let mut subjects =
                Vec::from_iter(projections.iter().filter_map(|&index| Subject::of(outline, index, metric)));
            subjects.dedup();
            let has_floor = metric == Metric::Kl && outline.metrics.contains(&Metric::KlFloor);
            subjects.extend((has_floor && of_projections.is_empty()).then_some(Subject::Floor));
            subjects
        };
        let by_metric: Vec<Vec<Subject>> = metrics.iter().map(subjects_of).collect();
        let mut subjects = by_metric.concat();
        if metrics.len() > 1 {
            subjects = BTreeSet::from_iter(subjects).into_iter().collect();
        }
        // Filters of one key add up, and those of different keys must all hold.
        let keeps = |case: Case, key: Key| {
            of_settings.iter().any(|(filtered, kept)| *filtered == key && kept.contains(&index_in(outline, case, key)))
        };
        let cases = (0..case_count(outline)).map(|index| (index / outline.k_count(), index % outline.k_count()));
        let cases = Vec::from_iter(cases.filter(|&case| of_settings.iter().all(|(key, _)| keeps(case, *key))));
        if cases.is_empty() || subjects.is_empty() {
            return Err(refusal("where", "leaves nothing to show; keep more".to_owned()));
        }
        let value = |case: Case, key: Key| key.value(outline, index_in(outline, case, key));
        let varies =
            |&key: &Key| cases.len() == 1 || cases.iter().any(|&case| value(case, key) != value(cases[0], key));
        let keys = case_keys(outline).partition(varies);
        let mut lines = Vec::new();
        for case in cases {
            let of_metric = |(&metric, subjects): (&Metric, &Vec<Subject>)| cells(results, case, subjects, metric);
            let found: Vec<Vec<Cell<'a>>> = metrics.iter().zip(&by_metric).map(of_metric).collect();
            if let [cells] = &found[..] {
                lines.push(Line { case, subject: None, cells: cells.clone() });
                continue;
            }
            for &subject in &subjects {
                let cell = |(subjects, cells): (&Vec<Subject>, &Vec<Cell<'a>>)| {
                    cells[subjects.iter().position(|&other| other == subject)?]
                };
                lines.push(Line {
                    case,
                    subject: Some(subject),
                    cells: by_metric.iter().zip(&found).map(cell).collect(),
                });
            }
        }
        Ok(Contents { outline, metrics, keys, subjects, lines })
    }

    fn name(&self, subject: Subject) -> String {
        names::source(self.outline, subject) + mark(self.outline, subject).map_or("", |(sign, _)| sign)
    }

    fn header(&self) -> Vec<String> {
        let keys = self.keys.0.iter().map(|&key| names::symbol(self.outline, key).to_owned());
        match self.metrics[..] {
            [_] => keys.chain(self.subjects.iter().map(|&subject| self.name(subject))).collect(),
            _ => keys.chain(["Method".to_owned()]).chain(self.metrics.iter().map(Metric::to_string)).collect(),
        }
    }

    /// Whether a line is the first of its setting.
    fn opens(&self, line: &Line<'_>) -> bool {
        line.subject.is_none_or(|subject| subject == self.subjects[0])
    }

    /// The text before a line's numbers. A setting is written once.
    fn lead(&self, line: &Line<'_>) -> Vec<String> {
        let value = |&key: &Key| match self.opens(line) {
            true => names::value(self.outline, key, index_in(self.outline, line.case, key)),
            false => String::new(),
        };
        self.keys.0.iter().map(value).chain(line.subject.map(|subject| self.name(subject))).collect()
    }

    /// What its cells are, and the settings that all its lines share.
    fn description(&self) -> String {
        let (outline, case) = (self.outline, self.lines[0].case);
        let fixed = self.keys.1.iter().map(|&key| {
            format!(", {} = {}", key.name(outline), names::value(outline, key, index_in(outline, case, key)))
        });
        let spread = if outline.trials > 1 {
            format!(": mean and standard error over {} trials", outline.trials)
        } else {
            String::new()
        };
        let marks = BTreeSet::from_iter(self.subjects.iter().filter_map(|&source| mark(outline, source)));
        let marked = String::from_iter(marks.iter().map(|(sign, meaning)| format!(". {sign} marks {meaning}")));
        let metrics = Vec::from_iter(self.metrics.iter().map(|metric| metric.name())).join(", ");
        printable(&format!("{metrics}{spread}{}{marked}", String::from_iter(fixed)))
    }

    fn markdown(&self, has_math: bool) -> String {
        let escape = |text: &str| {
            let escaped = |sign: char| match sign {
                '<' => "&lt;".to_owned(),
                '>' => "&gt;".to_owned(),
                '&' => "&amp;".to_owned(),
                _ if "\\`*_[]|~$".contains(sign) => format!("\\{sign}"),
                _ => sign.to_string(),
            };
            printable(text).chars().map(escaped).collect::<String>()
        };
        let run = |(text, level): (String, Level)| match level {
            Level::Base => escape(&text),
            Level::Sub => format!("<sub>{}</sub>", escape(&text)),
            Level::Super => format!("<sup>{}</sup>", escape(&text)),
        };
        let typeset = |text: &String| String::from_iter(runs(&Typeset::new(text, has_math).letters).map(run));
        let cell = |cell: &Cell<'_>| match cell {
            Some((row, true)) => format!("**{}**", format_row(row)),
            Some((row, false)) => format_row(row),
            None => "–".to_owned(),
        };
        let header: Vec<String> = self.header().iter().map(typeset).collect();
        let rule = vec!["---:".to_owned(); header.len()];
        let body = self
            .lines
            .iter()
            .map(|line| self.lead(line).iter().map(typeset).chain(line.cells.iter().map(cell)).collect());
        let lines =
            [header, rule].into_iter().chain(body).map(|cells: Vec<String>| format!("| {} |\n", cells.join(" | ")));
        format!("{}\n{}.\n", String::from_iter(lines), escape(&self.description()))
    }

    fn csv(&self) -> String {
        let outline = self.outline;
        let label = |source: Subject| if source == Subject::Floor { "floor" } else { source.label(outline) };
        let (lead, columns): (Option<&str>, Vec<&str>) = match self.metrics[..] {
            [_] => (None, self.subjects.iter().copied().map(label).collect()),
            _ => (Some("projection"), self.metrics.iter().map(|metric| metric.name()).collect()),
        };
        let columns = columns.into_iter().flat_map(|name| [name.to_owned(), format!("{name}_se")]);
        let header = case_keys(outline).map(|key| key.name(outline)).chain(lead).map(String::from).chain(columns);
        let mut lines = vec![Vec::from_iter(header.map(|name| csv_cell(&name, false)))];
        for line in &self.lines {
            let settings = case_keys(outline).map(|key| key.value(outline, index_in(outline, line.case, key)));
            let settings = settings.map(|value| csv_cell(&value.to_string(), value.as_number().is_some()));
            let numbers =
                line.cells.iter().flat_map(|cell| [cell.map(|(row, _)| row.mean), cell.and_then(|(row, _)| row.se)]);
            lines.push(
                settings
                    .chain(line.subject.map(|subject| csv_cell(label(subject), false)))
                    .chain(numbers.map(|number| number.map(|number| format!("{number:?}")).unwrap_or_default()))
                    .collect(),
            );
        }
        lines.iter().map(|cells| cells.join(",") + "\n").collect()
    }
}

/// One setting's `metric` for each of the `columns`.
fn cells<'a>(results: &'a Results, case: Case, columns: &[Subject], metric: Metric) -> Vec<Cell<'a>> {
    let find =
        |&source: &Subject| row(results, case, source, if source == Subject::Floor { Metric::KlFloor } else { metric });
    let rows: Vec<Option<&Row>> = columns.iter().map(find).collect();
    // The floor, the full model and yardsticks are references, and not rivals.
    let is_rival = |source| match source {
        Subject::Projection(index) => !results.outline.projections[index].is_yardstick(),
        _ => matches!(source, Subject::Other(_)),
    };
    let loss = |column: usize| rows[column].filter(|_| is_rival(columns[column])).map(|row| metric.loss(row.mean).0);
    let losses = Vec::from_iter((0..columns.len()).filter_map(loss));
    let least = losses.iter().copied().fold(f64::INFINITY, f64::min);
    // A value that prints as the best does must not look worse than it.
    let shown =
        (0..columns.len()).find(|&column| loss(column) == Some(least)).and_then(|best| rows[best].map(format_row));
    let is_best = |column: usize| {
        let is_equal = |loss: f64| loss - least <= rounding(metric, least) || rows[column].map(format_row) == shown;
        losses.len() > 1 && loss(column).is_some_and(is_equal)
    };
    rows.iter().enumerate().map(|(column, row)| Some(((*row)?, is_best(column)))).collect()
}

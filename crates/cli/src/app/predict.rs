//! `predict`: streams a file's rows through a saved model, and prints CSV.

use std::collections::HashSet;
use std::fmt::Write;

use anyhow::Result;
use subspan_engine::{Distances, InputFile, InputRoot, Model, Outcome, ReadOptions, Target, check_level};
use subspan_message::{Voice, quoted};
use subspan_report::{FigureFile, Scatter, draw_distances};
use subspan_results::csv_cell;

use super::args::Predict;
use super::console::{ClosedPipe, note, print_notices, print_raw};
use super::error::bad_input;

pub fn predict(args: &Predict) -> Result<()> {
    args.interval.map_or(Ok(()), check_level).map_err(|error| error.preceded_by("--interval "))?;
    let figure =
        args.figure.as_deref().map(FigureFile::new).transpose().map_err(|error| error.preceded_by("--figure "))?;
    let model = Model::open(&args.model)?;
    let options: ReadOptions = toml::Table::try_from(&args.reading)?
        .try_into()
        .map_err(|error: toml::de::Error| bad_input(error.message()))?;
    let reach_of = |target: &Target| args.interval.map(|level| target.reach(level)).transpose();
    let reaches = model.targets().iter().map(reach_of).collect::<Result<Vec<_>, _>>()?;
    let input =
        if args.file == "-" { InputFile::standard_input() } else { InputFile::open(&args.file, &InputRoot::default()) };
    let mut predictions = model.predict(&input?, &options, &args.keep)?;
    let (names, mut panels, mut columns) = (model.target_names(), Vec::new(), vec!["mean", "sd"]);
    columns.extend(args.interval.iter().flat_map(|_| ["lower", "upper"]));
    if args.diagnose {
        predictions = predictions.diagnosing()?;
        columns.extend(["t2", "q", "outside"]);
        panels.extend(
            names.iter().zip(model.targets()).filter_map(|(name, target)| Some(Scatter::new(name, target.limits()?))),
        );
    }

    // The header waits for the first batch, so that a small bad file prints nothing.
    let (kept, mut printed_notices) = (predictions.kept_names().len(), 0);
    let output_name =
        |target: &str, column: &str| if names.len() > 1 { format!("{target}_{column}") } else { column.to_owned() };
    let output_names = names.iter().flat_map(|target| columns.iter().map(|column| output_name(target, column)));
    let mut text = header(predictions.kept_names(), output_names.collect());
    loop {
        let batch = predictions.next_batch()?;
        print_notices(&predictions.notices()[printed_notices..], Voice::Flags);
        printed_notices = predictions.notices().len();
        if batch.is_empty() {
            return Ok(figure.map_or(Ok(()), |file| file.write(&draw_distances(&panels)?))?);
        }
        let mut cells = predictions.take_kept().into_iter();
        for row in batch.chunks(names.len()) {
            cells.by_ref().take(kept).for_each(|cell| text += &(csv_cell(&cell.text, cell.is_number) + ","));
            for (target, outcome) in row.iter().enumerate() {
                let Some(Outcome { mean, sd, distances }) = *outcome else {
                    text += &",".repeat(columns.len());
                    continue;
                };
                write!(text, "{mean:?},{sd:?},")?;
                if let Some(reach) = reaches[target] {
                    write!(text, "{:?},{:?},", mean - reach * sd, mean + reach * sd)?;
                }
                if let Some(Distances { t2, q, is_outside }) = distances {
                    write!(text, "{t2:?},{q:?},{is_outside},")?;
                    panels[target].add([t2, q], is_outside);
                }
            }
            text.replace_range(text.len() - 1.., "\n");
        }
        // The figure needs every row, even if standard output is closed.
        print_raw(&std::mem::take(&mut text))
            .or_else(|error| if figure.is_some() && error.is::<ClosedPipe>() { Ok(()) } else { Err(error) })?;
    }
}

/// The CSV header. Programs find the model's `outputs` by name, so a `kept` column of the same name is renamed.
fn header(kept: &[String], outputs: Vec<String>) -> String {
    let mut taken = HashSet::<String>::from_iter(outputs.iter().cloned());
    let free_name = |name: &String| {
        let mut free = name.clone();
        while (free != *name && kept.contains(&free)) || !taken.insert(free.clone()) {
            free.insert_str(0, "input_");
        }
        if free != *name {
            note(&format!("the kept column {} is printed as {}, since its name is taken", quoted(name), quoted(&free)));
        }
        free
    };
    Vec::from_iter(kept.iter().map(free_name).chain(outputs).map(|name| csv_cell(&name, false))).join(",") + "\n"
}

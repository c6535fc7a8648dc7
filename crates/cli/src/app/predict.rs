//! `predict`.

use std::fmt::Write;

use anyhow::Result;
use subspan_engine::{Distances, InputFile, InputRoot, Model, Outcome, ReadOptions, interval_sds};
use subspan_message::Voice;
use subspan_report::{FigureFile, Scatter, draw_distances};
use subspan_results::csv_cell;

use super::args::Predict;
use super::bad_input;
use super::console::{ClosedPipe, emit, pass_on};

pub fn predict(args: &Predict) -> Result<()> {
    let reach = args.interval.map(interval_sds).transpose()?;
    let figure =
        args.figure.as_deref().map(FigureFile::new).transpose().map_err(|error| error.preceded_by("--figure "))?;
    let model = Model::open(&args.model)?;
    let options: ReadOptions = toml::Table::try_from(&args.reading)?
        .try_into()
        .map_err(|error: toml::de::Error| bad_input(error.message()))?;
    let file = if args.file == "-" { "/dev/stdin" } else { &args.file };
    let mut predictions = model.predict(&InputFile::open(file, &InputRoot::default())?, &options, &args.keep)?;
    let (names, mut panels, mut columns) = (model.target_names(), Vec::new(), vec!["mean", "sd"]);
    columns.extend(reach.iter().flat_map(|_| ["lower", "upper"]));
    if args.diagnose {
        predictions = predictions.diagnosing()?;
        columns.extend(["t2", "q", "outside"]);
        panels.extend(
            names.iter().zip(model.targets()).filter_map(|(name, own)| Some(Scatter::new(name, own.limits()?))),
        );
    }

    // The header waits for the first batch, so that a small bad file prints nothing.
    let (kept, mut passed_on) = (predictions.kept_names().len(), 0);
    let own_name =
        |target: &str, column: &str| if names.len() > 1 { format!("{target}_{column}") } else { column.to_owned() };
    let own_names = names.iter().flat_map(|target| columns.iter().map(|column| own_name(target, column)));
    let header = predictions.kept_names().iter().cloned().chain(own_names).map(|name| csv_cell(&name, false));
    let mut text = Vec::from_iter(header).join(",") + "\n";
    loop {
        let batch = predictions.next_batch()?;
        pass_on(&predictions.notices()[passed_on..], Voice::Flags);
        passed_on = predictions.notices().len();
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
                if let Some(reach) = reach {
                    write!(text, "{:?},{:?},", mean - reach * sd, mean + reach * sd)?;
                }
                if let Some(Distances { t2, q, is_outside }) = distances {
                    write!(text, "{t2:?},{q:?},{is_outside},")?;
                    panels[target].add([t2, q], is_outside);
                }
            }
            text.replace_range(text.len() - 1.., "\n");
        }
        // The figure needs every row, even if nobody reads on.
        emit(&std::mem::take(&mut text))
            .or_else(|error| if figure.is_some() && error.is::<ClosedPipe>() { Ok(()) } else { Err(error) })?;
    }
}

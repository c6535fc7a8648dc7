//! `predict`.

use std::fmt::Write;

use anyhow::Result;
use subspan_engine::{InputFile, InputRoot, Model, ReadOptions, interval_sds};
use subspan_message::Voice;
use subspan_results::csv_cell;

use super::args::Predict;
use super::bad_input;
use super::console::{emit, pass_on};

pub fn predict(args: &Predict) -> Result<()> {
    let reach = args.interval.map(interval_sds).transpose()?;
    let model = Model::open(&args.model)?;
    let options: ReadOptions = toml::Table::try_from(&args.reading)?
        .try_into()
        .map_err(|error: toml::de::Error| bad_input(error.message()))?;
    let file = if args.file == "-" { "/dev/stdin" } else { &args.file };
    let mut predictions = model.predict(&InputFile::open(file, &InputRoot::default())?, &options, &args.keep)?;

    // The header waits for the first batch, so that a small bad file prints nothing.
    let (kept, mut passed_on) = (predictions.kept_names().len(), 0);
    let mut text: String = predictions.kept_names().iter().map(|name| csv_cell(name, false) + ",").collect();
    text += if reach.is_some() { "mean,sd,lower,upper\n" } else { "mean,sd\n" };
    loop {
        let batch = predictions.next_batch()?;
        pass_on(&predictions.notices()[passed_on..], Voice::Flags);
        passed_on = predictions.notices().len();
        if batch.is_empty() {
            return Ok(());
        }
        let mut cells = predictions.take_kept().into_iter();
        for prediction in batch {
            cells.by_ref().take(kept).for_each(|cell| text += &(csv_cell(&cell.text, cell.is_number) + ","));
            match (prediction, reach) {
                (Some((mean, sd)), Some(reach)) => {
                    writeln!(text, "{mean:?},{sd:?},{:?},{:?}", mean - reach * sd, mean + reach * sd)?
                }
                (Some((mean, sd)), None) => writeln!(text, "{mean:?},{sd:?}")?,
                (None, Some(_)) => text += ",,,\n",
                (None, None) => text += ",\n",
            }
        }
        emit(&std::mem::take(&mut text))?;
    }
}

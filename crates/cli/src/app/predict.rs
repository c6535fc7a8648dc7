//! `predict`.

use std::fmt::Write;

use anyhow::Result;
use subspan_engine::{InputFile, InputRoot, Model, ReadOptions};
use subspan_message::Voice;

use super::args::Predict;
use super::bad_input;
use super::console::{emit, pass_on};

pub fn predict(args: &Predict) -> Result<()> {
    let model = Model::open(&args.model)?;
    let options: ReadOptions = toml::Table::try_from(&args.reading)?
        .try_into()
        .map_err(|error: toml::de::Error| bad_input(error.message()))?;
    let file = if args.file == "-" { "/dev/stdin" } else { &args.file };
    let mut predictions = model.predict(&InputFile::open(file, &InputRoot::default())?, &options)?;

    // The header waits for the first batch, so that a small bad file prints nothing.
    let (mut text, mut told) = (String::from("mean,sd\n"), 0);
    loop {
        let batch = predictions.next_batch()?;
        pass_on(&predictions.notices()[told..], Voice::Flags);
        told = predictions.notices().len();
        if batch.is_empty() {
            return Ok(());
        }
        for prediction in batch {
            match prediction {
                Some((mean, sd)) => writeln!(text, "{mean:?},{sd:?}")?,
                None => text += ",\n",
            }
        }
        emit(&std::mem::take(&mut text))?;
    }
}

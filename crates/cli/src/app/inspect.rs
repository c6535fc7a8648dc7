//! `inspect`.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::Path;

use anyhow::Result;
use subspan_engine::{Effect, Model};
use subspan_message::Error;
use subspan_report::{Weight, draw_weights};
use subspan_results::csv_cell;

use super::args::Inspect;
use super::bad_input;
use super::console::emit;

const FORMATS: [&str; 3] = ["svg", "png", "pdf"];

/// About how much text is printed at once.
const CHUNK_BYTES: usize = 1 << 16;

pub fn inspect(args: &Inspect) -> Result<()> {
    let model = Model::open(&args.model)?;
    let (names, (effects, intercept)) = (model.preparation().columns.encoded_names(), model.effects());
    if !effects.iter().chain([&intercept]).all(|effect| effect.weight.is_finite() && effect.sd.is_finite()) {
        return Err(bad_input(format!(
            "{}: its weights are too large for the data's own units; rescale the features",
            args.model.display()
        )));
    }
    if let Some(path) = &args.figure {
        draw(path, &model, &names, &effects)?;
    }
    let (basis, columns) = (model.basis(), if args.basis { model.basis().ncols() } else { 0 });
    let mut text =
        format!("feature,weight,sd{}\n", String::from_iter((1..=columns).map(|column| format!(",basis_{column}"))));
    for (feature, (name, Effect { weight, sd })) in names.iter().zip(effects).enumerate() {
        write!(text, "{},{weight:?},{sd:?}", csv_cell(name, name.parse::<f64>().is_ok_and(f64::is_finite)))?;
        (0..columns).try_for_each(|column| write!(text, ",{:?}", basis[(feature, column)]))?;
        text.push('\n');
        if text.len() > CHUNK_BYTES {
            emit(&std::mem::take(&mut text))?;
        }
    }
    let name = if names.iter().any(|name| name == "intercept") { "(intercept)" } else { "intercept" };
    emit(&format!("{text}{name},{:?},{:?}{}", intercept.weight, intercept.sd, ",".repeat(columns)))
}

fn draw(path: &Path, model: &Model, names: &[String], effects: &[Effect]) -> Result<()> {
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    let Some(format) = FORMATS.iter().position(|format| ending == *format) else {
        return Err(bad_input(format!("--figure {}: end its name in .svg, .png or .pdf", path.display())));
    };
    let of = model.preparation().columns.target_name().map(|target| format!(" for {target}")).unwrap_or_default();
    let title = format!("Weights{of}: {} at k = {}", model.projection(), model.basis().ncols());
    let weight = |(name, effect): (&String, &Effect)| Weight { name: name.clone(), mean: effect.weight, sd: effect.sd };
    let drawn = draw_weights(&title, &Vec::from_iter(names.iter().zip(effects).map(weight)))?;
    Ok(subspan_disk::replace(path, |file| file.write_all(&drawn[format]))
        .map_err(|cause| Error::io("write", path, &cause))?)
}

//! `inspect`: prints a saved model's weights or error curves as CSV.

use std::fmt::Write;

use anyhow::Result;
use subspan_engine::{Effect, Model};
use subspan_message::{listed, quoted};
use subspan_report::{FigureFile, Weight, draw_weights};
use subspan_results::csv_cell;

use super::args::Inspect;
use super::console::print_raw;
use super::error::bad_input;

/// About how much text is printed at once.
const CHUNK_BYTES: usize = 1 << 16;

pub fn inspect(args: &Inspect) -> Result<()> {
    let mut model = Model::open(&args.model)?;
    let (file, names) = (args.model.display(), model.target_names());
    let choices = || listed(names.iter().map(|name| quoted(name)));
    if let Some(word) = &args.target {
        let unknown = || bad_input(format!("--target {word}: {file} has no such target; it has {}", choices()));
        model = model.of_target(names.iter().position(|name| name == word).ok_or_else(unknown)?);
    }
    let has_several = model.targets().len() > 1;
    if has_several && (args.basis || args.figure.is_some()) {
        return Err(bad_input(format!("{file} has several targets; pick one with --target: {}", choices())));
    }
    for (target, name) in model.target_names().iter().enumerate() {
        // Several targets share one table, whose first column names them.
        let [heading, cell] =
            ["target", name].map(|word| if has_several { csv_cell(word, false) + "," } else { String::new() });
        let heading = (target == 0).then_some(heading.as_str());
        match &args.curve {
            Some(kind) => print_curve(args, &model, target, kind, (heading, &cell))?,
            None => print_weights(args, &model, target, (heading, &cell))?,
        }
    }
    Ok(())
}

/// What starts the header, if that is to be printed, and what starts each row.
type LinePrefixes<'a> = (Option<&'a str>, &'a str);

fn print_curve(
    args: &Inspect,
    model: &Model,
    target: usize,
    kind: &str,
    (heading, cell): LinePrefixes<'_>,
) -> Result<()> {
    let fitted = &model.targets()[target];
    let (curve, needs) =
        if kind == "k" { (fitted.k_curve(), "best or auto") } else { (fitted.penalty_curve(), "best") };
    let absent =
        || bad_input(format!("{} has no curve of its {kind}; a fit with --k {needs} keeps one", args.model.display()));
    let curve = curve.ok_or_else(absent)?;
    let header = Vec::from_iter(curve.names.iter().map(|name| csv_cell(name, false))).join(",");
    let mut text = heading.map(|heading| format!("{heading}{header}\n")).unwrap_or_default();
    for row in curve.values.row_iter() {
        let number =
            |&value: &f64| if value.fract() == 0.0 && value < 1e15 { value.to_string() } else { format!("{value:?}") };
        writeln!(text, "{cell}{}", Vec::from_iter(row.iter().map(number)).join(","))?;
    }
    print_raw(&text)
}

fn print_weights(args: &Inspect, model: &Model, target: usize, (heading, cell): LinePrefixes<'_>) -> Result<()> {
    let (names, (effects, intercept)) = (model.preparation().columns.encoded_names(), model.effects(target)?);
    if !effects.iter().chain([&intercept]).all(|effect| effect.weight.is_finite() && effect.sd.is_finite()) {
        return Err(bad_input(format!(
            "{}: its weights are too large for the data's own units; rescale the features",
            args.model.display()
        )));
    }
    let basis = model.targets()[target].basis();
    if let Some(path) = &args.figure {
        let file = FigureFile::new(path).map_err(|error| error.preceded_by("--figure "))?;
        let of = model.preparation().columns.target_name(target).map(|name| format!(" for {name}")).unwrap_or_default();
        let title = format!("Weights{of}: {} at k = {}", model.projection(), basis.ncols());
        let weight =
            |(name, effect): (&String, &Effect)| Weight { name: name.clone(), mean: effect.weight, sd: effect.sd };
        file.write(&draw_weights(&title, &Vec::from_iter(names.iter().zip(&effects).map(weight)))?)?;
    }
    let columns = if args.basis { basis.ncols() } else { 0 };
    let of_basis = String::from_iter((1..=columns).map(|column| format!(",basis_{column}")));
    let mut text = heading.map(|heading| format!("{heading}feature,weight,sd{of_basis}\n")).unwrap_or_default();
    for (feature, (name, Effect { weight, sd })) in names.iter().zip(effects).enumerate() {
        write!(text, "{cell}{},{weight:?},{sd:?}", csv_cell(name, name.parse::<f64>().is_ok_and(f64::is_finite)))?;
        (0..columns).try_for_each(|column| write!(text, ",{:?}", basis[(feature, column)]))?;
        text.push('\n');
        if text.len() > CHUNK_BYTES {
            print_raw(&std::mem::take(&mut text))?;
        }
    }
    let name = if names.iter().any(|name| name == "intercept") { "(intercept)" } else { "intercept" };
    print_raw(&format!("{text}{cell}{name},{:?},{:?}{}\n", intercept.weight, intercept.sd, ",".repeat(columns)))
}

//! `fit`.

use std::path::Path;

use anyhow::Result;
use subspan_engine::{Model, Planner, Values};
use subspan_message::Voice;
use subspan_projection::host::Registry;
use subspan_report::{counted, format_number};

use super::args::Fit;
use super::console::{pass_on, say};
use super::progress::naming_steps;
use super::{bad_input, data_flags};

/// Only an earlier model, or an empty file, may be replaced.
fn check_out(out: &Path) -> Result<()> {
    if out.metadata().is_ok_and(|about| !about.is_file() || (about.len() > 0 && Model::open(out).is_err())) {
        let out = out.display();
        return Err(bad_input(format!(
            "--out {out} exists, and is not a model that this version opens; remove it, or give a new file"
        )));
    }
    Ok(Model::check_destination(out)?)
}

pub fn fit(args: &Fit, registry: &Registry) -> Result<()> {
    check_out(&args.out)?;
    let mut experiment = args.problem.experiment(vec![data_flags::projection(&args.projection, registry)?])?;
    experiment.k = Some(Values::of_sizes([args.k as usize]));
    let mut document = data_flags::document(&experiment)?;
    args.problem.overrides.assignments()?.iter().try_for_each(|assignment| document.set(assignment, registry))?;
    let (planner, experiment) = (Planner::new(registry), document.experiment()?);
    let fit = naming_steps(&planner.activity(), || planner.fit(&experiment)).map_err(|error| document.locate(error))?;
    if let Some(input) = fit.input_paths.iter().find(|input| subspan_disk::lies_within(&args.out, input)) {
        return Err(bad_input(format!("--out would write over the input {}; give a new file", input.display())));
    }
    pass_on(&fit.notices, Voice::Flags);
    let model = fit.model;
    model.save(&args.out)?;
    say(&format!(
        "{}: {} with k = {} of {}, fitted on {}; noise_sd = {}, prior_sd = {}",
        args.out.display(),
        model.projection(),
        model.basis().ncols(),
        counted(model.basis().nrows(), "feature"),
        counted(fit.train_rows, "row"),
        format_number(model.sds().noise()),
        format_number(model.sds().prior()),
    ))
}

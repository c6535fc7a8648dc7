//! `fit`.

use anyhow::Result;
use subspan_engine::Registry;
use subspan_engine::{FitOptions, HeldOut, Model, Planner, Values, check_replaces_only};
use subspan_message::Voice;
use subspan_report::{counted, format_number, significant};

use super::args::Fit;
use super::console::{pass_on, say};
use super::data_flags;
use super::progress::naming_steps;

pub fn fit(args: &Fit, registry: &Registry) -> Result<()> {
    check_replaces_only(&args.out, "model", || Model::open(&args.out).is_ok())
        .map_err(|error| error.preceded_by("--out "))?;
    Model::check_destination(&args.out)?;
    let mut experiment = args.problem.experiment(vec![data_flags::projection(&args.projection, registry)?])?;
    experiment.k = Some(Values::of_sizes([args.k.given().unwrap_or(1) as usize]));
    let chooses_k = args.k.given().is_none();
    let options = FitOptions { calibrates: args.calibrate || chooses_k, chooses_k };
    let mut document = data_flags::document(&experiment)?;
    args.problem.overrides.assignments()?.iter().try_for_each(|assignment| document.set(assignment, registry))?;
    let (planner, experiment) = (Planner::new(registry), document.experiment()?);
    let fit = naming_steps(&planner.activity(), || planner.fit(&experiment, options))
        .map_err(|error| document.locate(error))?;
    pass_on(&fit.notices, Voice::Flags);
    let model = fit.model;
    model.save(&args.out)?;
    let mut lines = vec![format!(
        "{}: {} with k = {} of {}, fitted on {}; noise_sd = {}, prior_sd = {}",
        args.out.display(),
        model.projection(),
        model.basis().ncols(),
        counted(model.basis().nrows(), "feature"),
        counted(fit.train_rows, "row"),
        format_number(model.sds().noise()),
        format_number(model.sds().prior()),
    )];
    let described = |scores: HeldOut| {
        let [rmse, nll] = [scores.rmse, scores.nll].map(format_number);
        format!("rmse = {rmse}, nll = {nll}, coverage = {:.2}", scores.coverage)
    };
    if let Some((folds, scores)) = fit.cross_validated {
        if let Some(largest) = fit.largest_tried {
            lines.push(format!(
                "Of k = 1 to {largest}, that is the smallest within one standard error of the lowest squared error."
            ));
        }
        lines.push(match model.calibrated_noise_sd() {
            Some(sd) => format!(
                "In {folds} folds: rmse = {}, calibrated noise_sd = {}, so every sd is multiplied by {}",
                significant(scores.rmse, 7),
                significant(sd, 7),
                format_number(sd / model.sds().noise())
            ),
            None => format!("In {folds} folds: {}", described(scores)),
        });
    }
    lines.extend(
        fit.held_out.map(|scores| format!("On {}: {}", counted(scores.count, "held-out row"), described(scores))),
    );
    say(&lines.join("\n"))
}

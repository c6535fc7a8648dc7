//! `fit`: fits a model, saves it, and prints how it did on held-out rows.

use anyhow::Result;
use subspan_engine::Registry;
use subspan_engine::{
    ErrorSource, FitOptions, HeldOut, Model, Planner, Report, Size, Target, Values, Variance, check_replaces_only,
};
use subspan_message::{Voice, inert};
use subspan_report::{counted, format_number, significant};

use super::args::Fit;
use super::console::{print_notices, print_text};
use super::data_flags;
use super::progress::showing_steps;

pub fn fit(args: &Fit, registry: &Registry) -> Result<()> {
    check_replaces_only(&args.out, "model", || Model::open(&args.out).is_ok())
        .map_err(|error| error.preceded_by("--out "))?;
    Model::check_destination(&args.out)?;
    let mut experiment = args.problem.experiment(vec![data_flags::projection(&args.projection, registry)?])?;
    experiment.k = args.k.map(|(_, k)| Values::of_sizes([k as usize]));
    let variance =
        args.variance.as_deref().map(|word| if word == "full" { Variance::Full } else { Variance::Subspace });
    let mut document = data_flags::document(&experiment)?;
    args.problem.overrides.assignments()?.iter().try_for_each(|assignment| document.set(assignment, registry))?;
    let (planner, experiment) = (Planner::new(registry), document.experiment()?);
    // `--set k=5` gives a k too.
    let size = args.k.map(|(size, _)| size).or(experiment.k.as_ref().map(|_| Size::Given)).unwrap_or_default();
    let calibrates = (args.calibrate || args.no_calibrate).then_some(args.calibrate);
    let options = FitOptions { calibrates, size, variance };
    let fit = showing_steps(&planner.activity(), || planner.fit(&experiment, options))
        .map_err(|error| document.locate(error))?;
    print_notices(&fit.notices, Voice::Flags);
    let model = fit.model;
    model.save(&args.out)?;
    let mut paragraphs = Vec::new();
    for ((target, report), name) in model.targets().iter().zip(&fit.reports).zip(model.target_names()) {
        let heading = format!(
            "{}{}: {} with k = {} of {}{}, fitted on {}; noise_sd = {}, prior_sd = {}",
            args.out.display(),
            if fit.reports.len() > 1 { format!(", {}", inert(&name)) } else { String::new() },
            model.projection(),
            target.basis().ncols(),
            counted(target.basis().nrows(), "feature"),
            if model.has_full_variance() { " and the full variance" } else { "" },
            counted(report.train_rows, "row"),
            format_number(target.sds().noise()),
            format_number(target.sds().prior()),
        );
        paragraphs.push([vec![heading], validation_lines(target, report)].concat().join("\n"));
    }
    print_text(&paragraphs.join("\n\n"))
}

/// How k was chosen, and how the model did on rows that it had not seen.
fn validation_lines(target: &Target, report: &Report) -> Vec<String> {
    let described = |scores: HeldOut| {
        let [rmse, nll] = [scores.rmse, scores.nll].map(format_number);
        format!("rmse = {rmse}, nll = {nll}, coverage = {:.2}", scores.coverage)
    };
    let calibrated = |rmse: f64| {
        let sd = target.calibrated_noise_sd()?;
        let ([rmse, digits], factor) = ([rmse, sd].map(|value| significant(value, 7)), sd / target.sds().noise());
        Some(format!(
            "rmse = {rmse}, calibrated noise_sd = {digits}, so every sd is multiplied by {}",
            format_number(factor)
        ))
    };
    let mut lines = Vec::from_iter(report.largest_tried.map(|largest| {
        format!("Of k = 1 to {largest}, that is the smallest within one standard error of the lowest squared error.")
    }));
    if report.tuned.is_some_and(|tuned| tuned.is_alike) {
        lines.push(
            "The prior is tuned for accuracy, and that k is the smallest that predicts as the full model does.".into(),
        );
    }
    if let Some((source, scores)) = report.validated {
        let rows = match source {
            ErrorSource::Folds(folds) => format!("In {}", counted(folds, "fold")),
            ErrorSource::TrainingRows => "On its own rows, which are many for each feature".to_owned(),
        };
        lines.push(format!("{rows}: {}", calibrated(scores.rmse).unwrap_or_else(|| described(scores))));
    } else if let Some(line) = report.tuned.and_then(|tuned| calibrated(tuned.rmse)) {
        lines.push(format!("The full model, with each row left out: {line}"));
    }
    lines.extend(
        report.held_out.map(|scores| format!("On {}: {}", counted(scores.count, "held-out row"), described(scores))),
    );
    lines
}

//! What to say where the evidence has no finite maximum, rounding error matters, or the full model is too sure.

use subspan_core::{DOUBTFUL_ERROR, Evidence};
use subspan_message::{Text, counted, key, text};
use subspan_results::{FULL_LABEL, Metric, Outline, Results, Row};

use crate::blocks::Fitted;
use crate::chance::{TOLERATED_COVERAGE, is_too_narrow};
use crate::plan::at_point;

/// The most sweep points that get a warning of their own.
const MOST_WARNINGS: usize = 4;

/// For the `fits` at each sweep point. Only a user's own table has features to drop or to standardise.
pub(crate) fn sweep_warnings(fits: &[Fitted], outline: &Outline, is_table: bool) -> Vec<Text> {
    let mut warnings = Vec::new();
    for (point, fit) in fits.iter().enumerate() {
        let of_point = describe(fit, outline.trials, is_table);
        warnings.extend(of_point.into_iter().map(|warning| text!("{}{}", warning, at_point(outline, point))));
    }
    if warnings.len() > MOST_WARNINGS {
        let more = warnings.split_off(MOST_WARNINGS - 1).len();
        warnings.push(text!(
            "the evidence has no finite maximum, or rounding error matters, in {more} more cases at other sweep points"
        ));
    }
    warnings
}

/// One warning, if the full model's intervals are too narrow at any sweep point. Each has so many `test_labels`.
pub(crate) fn coverage_warning(results: &Results, test_labels: &[usize]) -> Option<Text> {
    // The labels of one trial share its errors, so the spread over the trials must agree.
    let is_narrow = |row: &&Row| {
        test_labels.get(row.point).is_some_and(|&labels| is_too_narrow(row.mean, labels))
            && row.mean + 2.0 * row.se.unwrap_or(0.0) < TOLERATED_COVERAGE
    };
    let of_full = results.rows.iter().filter(|row| row.metric == Metric::Coverage && row.projection == FULL_LABEL);
    let narrow = Vec::from_iter(of_full.filter(is_narrow));
    let worst = narrow.iter().min_by(|a, b| a.mean.total_cmp(&b.mean))?;
    let more = match narrow.len() - 1 {
        0 => String::new(),
        others => format!(", and too few at {}", counted(others, "more sweep point")),
    };
    Some(text!(
        "the 95% intervals are too narrow: those of the full model cover {}% of the held-out labels{}{more}. A low kl \
         then means faithful to a model that is too sure; check that {} and {} suit the data",
        format!("{:.0}", 100.0 * worst.mean),
        at_point(&results.outline, worst.point),
        key("model.noise_sd"),
        key("model.prior_sd")
    ))
}

/// For labels that are a sum of fewer features than there are rows.
pub(crate) fn leak_warning() -> Text {
    text!("the features fit the labels exactly, so some may give the label away ({} those)", key("drop"))
}

fn describe(fit: &Fitted, trials: u64, is_table: bool) -> Vec<Text> {
    let cause = match (is_table, fit.is_exact_fit) {
        (true, true) => leak_warning(),
        (true, false) => text!("with as many features as rows, it cannot tell a little noise from none"),
        (false, _) => text!(
            "the features fit the labels exactly, because there are more features than rows or the labels have no noise"
        ),
    };
    let noise = ("noise_sd", key("model.noise_sd"), "rms(y)/100", cause);
    let prior = (
        "prior_sd",
        key("model.prior_sd"),
        "noise_sd/‖X‖₂",
        text!("the labels look like pure noise to these features"),
    );
    let cases =
        [(fit.noise_vanishes, fit.sds.map(|sds| sds.0), noise), (fit.prior_vanishes, fit.sds.map(|sds| sds.1), prior)];
    let mut warnings = Vec::new();
    for (count, value, (sd, setting, rule, cause)) in cases.into_iter().filter(|(count, ..)| *count > 0) {
        let taken = value.map_or(format!(" in {count} of {trials} trials"), |value| format!(" = {value:.4e}"));
        warnings.push(text!(
            "the evidence has no finite maximum: it is highest as {sd} → 0, so {sd} = {rule}{taken} was taken. \
             Likely cause: {}. The divergences depend on this choice; make it yourself with {}",
            cause,
            setting
        ));
    }
    if fit.is_blurred {
        warnings.push(text!(
            "the rows are too many to hold, and their Gram matrix loses its smallest singular values in rounding \
             error, so the evidence may have chosen wrong sds; {}give both sds",
            standardise_or(is_table)
        ));
    }
    warnings.extend(fit.gram_error.and_then(|error| rounding_warning(error, is_table)));
    warnings
}

fn standardise_or(is_table: bool) -> &'static str {
    if is_table { "standardise the features, or " } else { "" }
}

/// For the rounding error that a Gram matrix gives the variances, if that is doubtful.
pub fn rounding_warning(error: f64, is_table: bool) -> Option<Text> {
    (error > DOUBTFUL_ERROR).then(|| {
        text!(
            "the rows are too many to hold, and their Gram matrix gives the predictive variances a rounding error of \
             about {error:.0e} of the noise's, so later digits may be wrong; {}use a smaller prior_sd",
            standardise_or(is_table)
        )
    })
}

/// For the rounding error of a network's log evidence, if that is doubtful.
pub fn network_evidence_warning(error: f64) -> Option<String> {
    const DOUBTFUL_NATS: f64 = 0.05;
    (error > DOUBTFUL_NATS).then(|| {
        format!(
            "the rows are too many to hold, and their Gram matrix loses its smallest eigenvalues in rounding error, so \
             the log evidence may be off by {error:.0e}, and sds that it chooses may be wrong; raise `memory_gb`, or \
             give a larger noise_sd or a smaller prior_sd"
        )
    })
}

/// What a user must know about one fit of the sds.
pub fn evidence_warnings(evidence: &Evidence) -> Vec<Text> {
    let mut fit = Fitted::default();
    fit.add(evidence, true);
    describe(&fit, 1, true)
}

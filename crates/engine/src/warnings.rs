//! What to say where the evidence has no finite maximum, or rounding error matters.

use subspan_core::{DOUBTFUL_ERROR, Evidence};
use subspan_message::{Text, key, text};
use subspan_results::Outline;

use crate::blocks::Fitted;
use crate::plan::at_point;

/// The most sweep points that get a warning of their own.
const MOST_WARNINGS: usize = 4;

/// For the `fits` at each sweep point. Only a user's own table has features to drop or to standardise.
pub(crate) fn sweep_warnings(fits: &[Fitted], outline: &Outline, is_table: bool) -> Vec<Text> {
    let mut warnings = Vec::new();
    for (point, fit) in fits.iter().enumerate() {
        let own = describe(fit, outline.trials, is_table);
        warnings.extend(own.into_iter().map(|warning| text!("{}{}", warning, at_point(outline, point))));
    }
    if warnings.len() > MOST_WARNINGS {
        let more = warnings.split_off(MOST_WARNINGS - 1).len();
        warnings.push(text!(
            "the evidence has no finite maximum, or rounding error matters, in {more} more cases at other sweep points"
        ));
    }
    warnings
}

fn describe(fit: &Fitted, trials: u64, is_table: bool) -> Vec<Text> {
    let exact = "the features fit the labels exactly, because there are more features than rows or";
    let cause = match is_table {
        true => text!("{exact} some give the label away ({} those)", key("drop")),
        false => text!("{exact} the labels have no noise"),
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

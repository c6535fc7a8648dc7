//! What to say where the evidence has no finite maximum, or rounding error matters.

use subspan_core::{DOUBTFUL_ERROR, Evidence};
use subspan_message::Voice;
use subspan_results::Outline;

use crate::blocks::Fitted;
use crate::plan::at_point;

/// The most sweep points that get a warning of their own.
const MOST_WARNINGS: usize = 4;

/// For the `fits` at each sweep point.
pub(crate) fn sweep_warnings(fits: &[Fitted], outline: &Outline, has_files: bool, voice: Voice) -> Vec<String> {
    let mut warnings = Vec::new();
    for (point, fit) in fits.iter().enumerate() {
        warnings
            .extend(describe(fit, outline.trials, has_files, voice).map(|warning| warning + &at_point(outline, point)));
    }
    if warnings.len() > MOST_WARNINGS {
        let more = warnings.split_off(MOST_WARNINGS - 1).len();
        warnings.push(format!(
            "the evidence has no finite maximum, or rounding error matters, in {more} more cases at other sweep points"
        ));
    }
    warnings
}

fn describe(fit: &Fitted, trials: u64, has_files: bool, voice: Voice) -> impl Iterator<Item = String> {
    // A stored warning is read by users of both the flags and the keys.
    let (drop, is_for_python) =
        (if voice == Voice::Arguments { "`drop`" } else { "--drop" }, voice == Voice::Arguments);
    let exact = "the features fit the labels exactly, because there are more features than rows or";
    let cause = match has_files {
        true => format!("{exact} some give the label away ({drop} those)"),
        false => format!("{exact} the labels have no noise"),
    };
    let noise = ("noise", "rms(y)/100", cause);
    let prior = ("prior", "noise_sd/‖X‖₂", "the labels look like pure noise to these features".to_owned());
    let cases =
        [(fit.noise_vanishes, fit.sds.map(|sds| sds.0), noise), (fit.prior_vanishes, fit.sds.map(|sds| sds.1), prior)];
    let limits = cases.into_iter().filter(|(count, ..)| *count > 0).map(move |(count, value, (sd, rule, cause))| {
        let taken = value.map_or(format!(" in {count} of {trials} trials"), |value| format!(" = {value:.4e}"));
        let setting = if is_for_python { format!("`{sd}_sd`") } else { format!("--{sd}-sd or model.{sd}_sd") };
        format!(
            "the evidence has no finite maximum: it is highest as {sd}_sd → 0, so {sd}_sd = {rule}{taken} was taken. \
             Likely cause: {cause}. The divergences depend on this choice; make it yourself with {setting}"
        )
    });
    let blurred = "the rows are too many to hold, and their Gram matrix loses its smallest singular values in rounding \
                   error, so the evidence may have chosen wrong sds; standardise the features, or give both sds";
    limits.chain(fit.is_blurred.then(|| blurred.to_owned())).chain(fit.gram_error.and_then(rounding_warning))
}

/// For the rounding error that a Gram matrix gives the variances, if that is doubtful.
pub fn rounding_warning(error: f64) -> Option<String> {
    (error > DOUBTFUL_ERROR).then(|| {
        format!(
            "the rows are too many to hold, and their Gram matrix gives the predictive variances a rounding error of \
             about {error:.0e} of the noise's, so later digits may be wrong; standardise the features, or use a smaller prior_sd"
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
pub fn evidence_warnings(evidence: &Evidence, voice: Voice) -> Vec<String> {
    let mut fit = Fitted::default();
    fit.add(evidence, true);
    describe(&fit, 1, true, voice).collect()
}

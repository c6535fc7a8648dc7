//! A comparison's answer in sentences, which the terminal and the page both start with.

use subspan_message::{Voice, inert, set, shell_word};
use subspan_results::{Choice, FULL_LABEL, FitRequest, Metric, NO_K, Results, Rival, Row, Verdict};

use crate::format::{counted, format_number, format_row};

pub(crate) fn full_row(results: &Results, metric: Metric) -> Option<&Row> {
    results.find(0, NO_K, FULL_LABEL, metric)
}

fn row<'a>(results: &'a Results, Choice { label, k }: &Choice, metric: Metric) -> Option<&'a Row> {
    results.find(0, *k, label, metric)
}

fn named(Choice { label, k }: &Choice) -> String {
    format!("{label} at k = {k}")
}

/// The numbers of rows and features behind a verdict, in words.
pub(crate) fn sizes(Verdict { train_rows, test_rows, features, folds, is_network, .. }: &Verdict) -> String {
    if *is_network {
        let (train, test) = (counted(*train_rows, "training example"), counted(*test_rows, "test example"));
        return format!("{train}, {test}, {}", counted(*features, "weight"));
    }
    let rows = match folds {
        Some(folds) => format!("{} in {folds} folds", counted(*train_rows, "row")),
        None => format!("{}, {}", counted(*train_rows, "training row"), counted(*test_rows, "test row")),
    };
    format!("{rows}, {}", counted(*features, "feature"))
}

/// The unit of `kl_pointwise`.
pub(crate) fn unit(verdict: &Verdict) -> &'static str {
    if verdict.is_network { "nats an example" } else { "nats a row" }
}

/// Whether the tuned model is advised, since no subspace that was scored is faithful, accurate and well calibrated.
fn advises_tuning(results: &Results, verdict: &Verdict) -> bool {
    let gap = verdict.faithful.as_ref().and_then(|faithful| row(results, faithful, Metric::KlPointwise));
    let is_faithful = gap.is_none_or(|row| row.mean <= verdict.tolerance);
    let best = if gap.is_some() { &verdict.faithful } else { &verdict.accurate };
    // Another projection's narrow intervals get a warning, but say nothing against the best one.
    let is_narrow = verdict.narrow.is_some() && verdict.narrow.as_ref() == best.as_ref().or(verdict.faithful.as_ref());
    !verdict.is_network && (!is_faithful || verdict.rival.is_some() || is_narrow)
}

/// Each choice's heading and sentence.
pub(crate) fn choices(results: &Results, verdict: &Verdict) -> Vec<(&'static str, String)> {
    let (mut lines, tolerance, unit) = (Vec::new(), verdict.tolerance, unit(verdict));
    let Some(faithful) = &verdict.faithful else {
        let sentence = "every projection is built on the test inputs. Add one that is not, such as pca.";
        return [("No choice", sentence.into())].into_iter().chain(others(results)).collect();
    };
    let score = |metric| row(results, faithful, metric);
    let how = match (score(Metric::KlPointwise), score(Metric::Kl)) {
        (Some(row), _) if row.mean <= tolerance => {
            format!("the smallest within {tolerance} {unit} of the full model (kl_pointwise {})", format_row(row))
        }
        (Some(row), _) => {
            format!("though none is within {tolerance} {unit} of the full model (kl_pointwise {})", format_row(row))
        }
        (None, row) => format!("with a kl of {}", row.map(format_row).unwrap_or_default()),
    };
    lines.push(("Most faithful", format!("{}, {how}.", named(faithful))));
    if let Some(accurate) = &verdict.accurate {
        let [rmse, full] = [row(results, accurate, Metric::Rmse), full_row(results, Metric::Rmse)]
            .map(|row| row.map(format_row).unwrap_or_default());
        let sentence = format!(
            "{}, with an RMSE of {rmse} against the full model's {full}. It was picked on these rows, which flatters it.",
            named(accurate)
        );
        lines.push(("Most accurate", sentence));
    }
    if advises_tuning(results, verdict) {
        let best = set("k", "best").worded(if verdict.fit.is_some() { Voice::Flags } else { Voice::Arguments });
        let sentence = format!(
            "no subspace here is worth fitting as it is. A fit of pls with {best} tunes the prior and k for accuracy, \
             and calibrates the intervals."
        );
        lines.push(("To predict", sentence));
    }
    lines.extend(others(results));
    lines
}

/// For each other method, the smallest subspace that is as faithful and can be deployed.
fn others(results: &Results) -> impl Iterator<Item = (&'static str, String)> {
    let outline = &results.outline;
    outline.others.iter().filter_map(|other| {
        let score = [Metric::KlPointwise, Metric::Kl]
            .into_iter()
            .find_map(|metric| results.find(0, NO_K, &other.label, metric))?;
        let is_deployable =
            |row: &&Row| outline.projections.iter().any(|info| info.label == row.projection && !info.is_yardstick());
        let equals = results
            .rows
            .iter()
            .filter(|row| row.metric == score.metric && row.mean <= score.mean)
            .filter(is_deployable);
        let equal = match equals.min_by(|a, b| a.k.cmp(&b.k).then(a.mean.total_cmp(&b.mean))) {
            Some(row) => format!("The smallest subspace that does as well is {} at k = {}", row.projection, row.k),
            None => "No subspace that was tried, and can be deployed, does as well".to_owned(),
        };
        Some(("Against", format!("{} has a {} of {}. {equal}.", other.label, score.metric, format_row(score))))
    })
}

/// Warnings from the scores: a subspace that beats the full model, and intervals that are too narrow.
pub fn verdict_warnings(results: &Results, verdict: &Verdict, voice: Voice) -> Vec<String> {
    let fit = if voice == Voice::Arguments { "subspan.fit" } else { "`subspan fit`" };
    let rival = verdict.rival.as_ref().map(|Rival { label, k, rmse, full_rmse }| {
        format!(
            "{label} at k = {k} predicts clearly better than the full model (RMSE {} against {}). A low kl means \
             faithful to the full model, which here is not accurate; weigh the held-out scores too",
            format_number(*rmse),
            format_number(*full_rmse),
        )
    });
    let of_full = full_row(results, Metric::Coverage).map_or(1.0, |row| row.mean);
    let remedy = match verdict.is_network {
        true if of_full < 0.9 => {
            format!(
                "Even the full model's cover {:.0}%, so the test inputs are shifted, or noise_sd or prior_sd is too small",
                100.0 * of_full
            )
        }
        true => "A larger k, or a subspace that is built on reference inputs, keeps more of the variance".to_owned(),
        false if of_full < 0.9 => format!(
            "Even the full model's cover {:.0}%. {fit} widens them to fit cross-validated errors, though it cannot \
             allow for a shift",
            100.0 * of_full
        ),
        false => format!("{fit} widens them to fit cross-validated errors, though it cannot allow for a shift"),
    };
    let narrow = verdict.narrow.as_ref().and_then(|choice| {
        Some(format!(
            "the 95% intervals are too narrow: those of {} cover {:.0}% of the held-out labels. {remedy}",
            named(choice),
            100.0 * row(results, choice, Metric::Coverage)?.mean
        ))
    });
    rival.into_iter().chain(narrow).collect()
}

/// The command that fits what the verdict advises, ready for a POSIX shell, after a sentence that introduces it.
/// `program` is the name to call.
pub(crate) fn fit_command(results: &Results, verdict: &Verdict, program: &str) -> Option<(String, String)> {
    let FitRequest { choice, projection, calibrates, settings } = verdict.fit.as_ref()?;
    let is_tuned = advises_tuning(results, verdict);
    // The tuned model has its own projection, and does best with its own folds.
    let is_of_choice =
        |key: &str| key.starts_with("projection.") || ["plugin", "data.reference", "data.cv"].contains(&key);
    let mut words = vec![shell_word(program), "fit".to_owned()];
    let flag = |name: &str, value: &str| {
        format!("--{}{}{}", name.replace('_', "-"), if value.starts_with('-') { "=" } else { " " }, shell_word(value))
    };
    for (key, value) in settings.iter().filter(|(key, _)| !(is_tuned && is_of_choice(key))) {
        words.push(match key.split_once('.').unwrap_or(("", key)) {
            ("data", "train") if value.starts_with('-') => shell_word(&format!("./{value}")),
            ("data", "train") => shell_word(value),
            ("data", name @ ("transpose" | "ordered")) => format!("--{name}"),
            ("data", name) | ("model", name @ ("noise_sd" | "prior_sd")) | ("", name @ ("seed" | "plugin")) => {
                flag(name, value)
            }
            _ => flag("set", &format!("{key}={value}")),
        });
    }
    if is_tuned {
        words.push(flag("k", "best"));
    } else {
        words.extend([flag("projection", projection), flag("k", &choice.k.to_string()), flag("variance", "subspace")]);
        words.extend((!calibrates).then(|| "--no-calibrate".to_owned()));
    }
    words.push(flag("out", "model.npz"));
    let holds_out = settings.iter().any(|(key, _)| key == "data.split" || key == "data.test_rows");
    let rows = if holds_out { " on the same training rows" } else { "" };
    let model = if is_tuned { "the tuned model".to_owned() } else { named(choice) };
    Some((format!("To fit {model}{rows}:"), inert(&words.join(" "))))
}

//! `report.html`: one page with no script and no outside request.

mod html;
mod numbers;

use subspan_message::Voice;
use subspan_results::{Input, Other, Results, Verdict};

use crate::answer::{choices, fit_command, sizes, verdict_warnings};
use crate::figure::Picture;
use crate::format::{counted, escape, saw_in_words, significant};
use crate::math::Typeset;
use crate::verdict::{FOLDS_NOTE, YARDSTICK_NOTE, others_note};
use html::{element, list, note, prose, section, table, table_of_html, typeset};

/// The most rows of any one table or list.
const MAX_ROWS: usize = 200;
const MAX_SETTINGS_CHARS: usize = 100_000;

/// With `has_math`, legends are set as the figures set them.
pub(crate) fn page(results: &Results, pictures: &[Picture], has_math: bool) -> String {
    let outline = &results.outline;
    let title = if outline.title.is_empty() { "subspan results" } else { &outline.title };
    let size = format!(
        "{} at {}, from seed {}. Computed by subspan {}.",
        counted(outline.trials as usize, "trial"),
        counted(outline.points(), "sweep point"),
        outline.seed,
        results.program_version
    );
    let score_warnings = results.verdict.iter().flat_map(|verdict| verdict_warnings(results, verdict, Voice::Flags));
    let failed =
        results.failures.iter().map(|failed| format!("a sweep point failed, and has no results: {}", failed.message));
    // A comparison's page speaks of the command line, and any other of its experiment file.
    let voice = if results.verdict.is_some() { Voice::Flags } else { Voice::Keys };
    let warnings: Vec<String> = failed.chain(score_warnings).chain(results.worded_warnings(voice)).collect();
    let warned = list("warnings", &warnings[..warnings.len().min(MAX_ROWS)]) + &rest_note(warnings.len(), "warning");
    [
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n",
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
        &element("title", &Typeset::new(title, has_math).plain()),
        concat!("\n<style>\n", include_str!("style.css"), "</style>\n</head>\n<body>\n"),
        &format!("<h1>{}</h1>", typeset(title, has_math)),
        &note(&size),
        &results.verdict.as_ref().map_or_else(|| warned.clone(), |verdict| answer(results, verdict, &warned)),
        &section("Figures", &pictures.iter().map(figure).collect::<String>()),
        &section("Tables", &numbers::metric_tables(results, has_math)),
        &section("What each method saw", &methods(results, has_math)),
        &section("Crossings", &numbers::crossing_table(results)),
        &section("Fitted sds", &fits(results)),
        &section("Input files", &files(&results.inputs)),
        &section("Plugin files", &files(&results.plugins)),
        &section("Settings", &settings(&results.experiment)),
        "</body>\n</html>\n",
    ]
    .concat()
}

/// `warned` is the list of warnings, as HTML.
fn answer(results: &Results, verdict: &Verdict, warned: &str) -> String {
    let choice = |(lead, sentence): (&str, String)| {
        format!("<p>{} {}</p>\n", element("b", &format!("{lead}:")), prose(&sentence))
    };
    let choices: String = choices(results, verdict).into_iter().map(choice).collect();
    let command = fit_command(results, verdict, "subspan")
        .map(|(lead, command)| element("p", &lead) + &element("pre class=\"command\"", &command))
        .unwrap_or_default();
    let folds = if verdict.folds.is_some() && results.outline.trials > 1 { FOLDS_NOTE } else { "" };
    let basis = note(format!("From {}. {folds}", sizes(verdict)).trim_end());
    section("The answer", &[&choices, warned, &command, &basis].concat())
}

fn rest_note(count: usize, noun: &str) -> String {
    if count <= MAX_ROWS {
        return String::new();
    }
    note(&format!("These are the first {MAX_ROWS} of {}. run.json has them all.", counted(count, noun)))
}

fn figure(picture: &Picture) -> String {
    // HTML needs no namespace, and without it the page holds no address at all.
    let svg = picture.svg.replacen(crate::canvas::NAMESPACE, "", 1);
    let caption = escape(&format!("{0}.svg, {0}.png, {0}.pdf", picture.name)) + &list("notices", &picture.notices);
    format!("<figure>\n{svg}<figcaption>{caption}</figcaption>\n</figure>\n")
}

fn methods(results: &Results, has_math: bool) -> String {
    let projections = &results.outline.projections;
    let rows = projections.iter().take(MAX_ROWS).map(|projection| {
        let saw = saw_in_words(projection.seen()) + if projection.is_yardstick() { " (a yardstick)" } else { "" };
        let legend = if projection.legend == projection.label { "" } else { &projection.legend };
        vec![escape(&projection.label), typeset(legend, has_math), escape(&projection.kind), escape(&saw)]
    });
    let other = |other: &Other| [&*other.label, "", "another method", "unknown"].map(escape).into();
    let rows = rows.chain(results.outline.others.iter().map(other)).collect();
    let header = ["Label", "Legend", "Kind", "Saw"].map(String::from);
    let mut body = table_of_html(&header, rows) + &rest_note(projections.len(), "projection");
    body.extend(others_note(&results.outline).as_deref().map(note));
    if projections.iter().any(|projection| projection.is_yardstick()) {
        body += &note(YARDSTICK_NOTE);
    }
    if projections.iter().any(|projection| projection.saw.labels || projection.saw.test_inputs) {
        body +=
            &note("A method that saw the training labels or the test inputs has an advantage over one that did not.");
    }
    body
}

fn fits(results: &Results) -> String {
    if results.fits.is_empty() {
        return String::new();
    }
    let rows = results.fits.iter().take(MAX_ROWS).map(|fit| {
        let point = results.outline.describe(fit.point);
        vec![point, significant(fit.noise_sd, 6), significant(fit.prior_sd, 6)]
    });
    table(&["Sweep point", "Noise sd σ", "Prior sd λ"], rows) + &rest_note(results.fits.len(), "fit")
}

fn files(files: &[Input]) -> String {
    if files.is_empty() {
        return String::new();
    }
    let rows = files.iter().take(MAX_ROWS).map(|file| vec![file.path.clone(), file.blake3.clone()]);
    table(&["File", "BLAKE3 checksum"], rows) + &rest_note(files.len(), "file")
}

fn settings(experiment: &str) -> String {
    let shown: String = experiment.chars().take(MAX_SETTINGS_CHARS).collect();
    let rest = if shown.len() < experiment.len() {
        note("This is the start. experiment.toml has the rest.")
    } else {
        String::new()
    };
    format!("<pre>{}</pre>\n{rest}", shown.lines().map(escape).collect::<Vec<_>>().join("\n"))
}

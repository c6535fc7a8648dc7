//! The names that the files of a results folder may have.

use subspan_message::{Error, Result};

/// The name of the page in a results folder.
pub const PAGE_FILE: &str = "report.html";

pub(crate) const RESULTS_FILE: &str = "results.csv";
pub(crate) const GROUPS_FILE: &str = "groups.csv";
pub(crate) const TRIALS_FILE: &str = "trials.csv";
pub(crate) const EXPERIMENT_FILE: &str = "experiment.toml";
pub(crate) const MANIFEST_FILE: &str = "run.json";
pub(crate) const FIGURE_FORMATS: [&str; 3] = ["svg", "png", "pdf"];

/// What every run stores beside its manifest.
pub(crate) const STORED_FILES: [&str; 3] = [RESULTS_FILE, GROUPS_FILE, EXPERIMENT_FILE];

/// Whether a figure's name is a plain file name on every system.
pub(crate) fn is_safe_stem(stem: &str) -> bool {
    let device = stem.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_device = matches!(
        device.as_bytes(),
        b"con" | b"prn" | b"aux" | b"nul" | [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']
    );
    stem.len() <= 100
        && stem.starts_with(|first: char| first.is_alphanumeric() || first == '_')
        && stem.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter))
        && !is_device
}

/// Whether this is the name of the page or of a figure's file.
fn is_drawn(name: &str) -> bool {
    name == PAGE_FILE
        || name.rsplit_once('.').is_some_and(|(stem, format)| is_safe_stem(stem) && FIGURE_FORMATS.contains(&format))
}

/// Whether a run could have written a file of this name.
pub(crate) fn is_result_file(name: &str) -> bool {
    STORED_FILES.contains(&name) || name == TRIALS_FILE || is_drawn(name)
}

/// Refuses the first of `names` that cannot be the page or a figure's file.
pub(crate) fn check_drawn_names<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    let Some(name) = names.find(|name| !is_drawn(name)) else { return Ok(()) };
    let remedy = "Name figures with letters, digits, `_`, `-` and `.`.";
    Err(Error::data(format!("`{name}` cannot be a file of a results folder. {remedy}")))
}

//! `plot`, `table` and `merge`: the commands on what a run has stored.

use std::path::Path;

use anyhow::Result;
use subspan_engine::Registry;
use subspan_report::{Drawn, Format};
use subspan_results::{Results, default_figures, write_drawn};
use subspan_runner::Document;

use super::args::{self, TableFormat};
use super::console::{note, print_raw, print_text, print_text_if_open, warn};
use super::error::bad_input;
use super::run::{report_outcome, warn_of_verdict};

fn open(dir: &Path) -> Result<Results> {
    if dir.join("shards").is_dir() && !dir.join("run.json").exists() {
        return Err(bad_input(format!("{} holds shards but no results yet; run `subspan merge` on it", dir.display())));
    }
    Ok(Results::open(dir)?)
}

pub fn table(args: &args::Table) -> Result<()> {
    let results = open(&args.dir)?;
    let format = match args.format {
        TableFormat::Latex => Format::Latex,
        TableFormat::Markdown => Format::Markdown,
        TableFormat::Csv => Format::Csv,
    };
    let math = (args.math || args.no_math).then_some(args.math);
    let table = subspan_report::table(&results, &args.metric, &args.r#where, format, math)?;
    table.warnings.iter().for_each(|warning| warn(warning));
    print_raw(&table.text)
}

pub fn plot(dir: &Path, file: Option<&Path>, registry: &Registry) -> Result<()> {
    let mut results = open(dir)?;
    let source = file.map_or_else(|| dir.join("experiment.toml"), Path::to_owned);
    let document = Document::read(&source)?;
    let changed_keys = document.changed_keys(&results, registry).join(", ");
    if !changed_keys.is_empty() {
        warn(&format!(
            "{} differs from the stored run in {changed_keys}. The figures show the stored numbers; `subspan run` computes \
             new ones",
            source.display()
        ));
    }
    document.apply_appearance(&mut results)?;
    let figures = match (document.figures(&results.outline)?, file) {
        (Some(figures), _) => figures,
        (None, Some(file)) if !document.is_experiment() => {
            return Err(bad_input(format!("{} has no [[figure]] table; add one", file.display())));
        }
        (None, _) => default_figures(&results.outline),
    };
    let Drawn { files, notices } = subspan_report::draw(&results, &figures)?;
    notices.iter().for_each(|notice| note(notice));
    write_drawn(dir, &files)?;
    print_text(&files.iter().map(|(name, _)| format!("{}\n", dir.join(name).display())).collect::<String>())
}

pub fn merge(dir: &Path) -> Result<()> {
    let results = subspan_runner::merge(dir)?;
    subspan_report::save(dir, &results, &[])?.iter().for_each(|notice| note(notice));
    print_text_if_open(&subspan_report::summary(&results))?;
    warn_of_verdict(&results);
    report_outcome(dir, &results, 0, subspan_message::Voice::Keys)
}

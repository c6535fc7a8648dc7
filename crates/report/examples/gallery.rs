//! Draws every kind of figure, and awkward ones, from made-up results, for a person to look over.
//!
//! `cargo run -p subspan-report --example gallery -- DIR` writes a results folder for each study under DIR.

#[path = "../tests/common/mod.rs"]
mod common;

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use common::{axis, figure, outline, results};
use subspan_results::Metric::{Kl, KlCov, KlFloor, KlGain, PaperTheorem1, Rmse};
use subspan_results::{Axis, Figure, Fit, Input, Results, Value, write_folder};

fn deltas() -> Axis {
    axis("data.delta", (0..21).map(|step| f64::from(step) / 4.0))
}

fn two_curves() -> (Results, Vec<Figure>) {
    let outline = outline(vec![deltas()], &[5], &["pca", "gaussian"], &[Kl]);
    let results = results(outline, |at, _, index, _| [(2.0 + 0.5 * at[0] * at[0], 0.0), (4.0 + at[0], 0.2)][index]);
    (results, vec![figure("two", "x = 'data.delta'")])
}

fn shifts() -> (Results, Vec<Figure>) {
    let shift = Axis {
        key: "data.shift".into(),
        zipped: Vec::new(),
        values: ["stretch", "move", "noise"].map(|word| Value::Word(word.into())).into(),
    };
    let metrics = [Kl, KlCov, KlFloor, KlGain, Rmse, PaperTheorem1];
    let outline = outline(vec![shift, deltas()], &Vec::from_iter(1..=12), &["pca", "gaussian", "optimal"], &metrics);
    let mut results = results(outline, |at, k, index, metric| {
        let kl = |index: usize| {
            [2.0 + at[1].powi(2) * (1.0 + at[0]), 6.0 + 2.0 * at[1], 0.5 + at[1] / 3.0][index] * (12.0 - k as f64) / 7.0
        };
        match metric {
            KlFloor => (0.8 * kl(2), 0.0),
            KlGain => (kl(0) - kl(index), 0.1),
            Rmse => (1.0 + kl(index).max(0.0) / 10.0, 0.02),
            KlCov => (0.6 * kl(index), 0.0),
            PaperTheorem1 => (0.9 * kl(0), 0.0),
            _ => (kl(index), if index == 1 { 0.08 * kl(1) } else { 0.0 }),
        }
    });
    results.fits = vec![Fit { point: 0, noise_sd: 0.75, prior_sd: 0.125 }];
    results.inputs = vec![Input { path: "wine.csv".into(), blake3: "af13".repeat(16) }];
    results.warnings = vec!["The evidence has no finite maximum.".into()];
    let pair = "[[panel]]; x = 'data.delta'; where.k = 5; [[panel]]; x = 'k'; where.data.delta = 2";
    let map = "x = 'data.delta'; y = 'k'; panels = 'data.shift'";
    let figures = [
        ("rows", format!("panels = 'data.shift'; floor = true; {pair}")),
        ("beside", format!("series = ['projection', 'data.shift']; {pair}")),
        ("narrow", "x = 'k'; y = ['kl', 'paper_theorem_1']; y_log = true; floor = true; width_mm = 85; height_mm = 70; where = { data.shift = 'move', data.delta = 2 }; x_lines = { at = 5, label = 'chosen k' }".into()),
        ("many", "x = 'k'; y = 'rmse'; panels = ['data.shift', 'data.delta']; where.data.delta = [0, 1, 2, 5]".into()),
        ("by-k", "x = 'data.delta'; series = 'k'; y_range = [0, 20]; x_log = true; where = { data.shift = 'move', projection = 'pca' }".into()),
        ("bars", "kind = 'bars'; where = { k = 5, data.delta = 2 }; [[panel]]; x = 'data.shift'; floor = true; [[panel]]; series = 'data.shift'; y = 'kl_gain'; [[panel]]; y = 'rmse'; where.data.shift = 'move'".into()),
        ("heat", format!("kind = 'heatmap'; {map}; value = 'kl_gain'; where.projection = 'gaussian'")),
        ("heat-log", "kind = 'heatmap'; x = 'data.delta'; y = 'k'; value_log = true; width_mm = 85; where = { projection = 'pca', data.shift = 'move' }".into()),
        ("winner", format!("kind = 'winner'; {map}; where.projection = ['pca', 'gaussian']")),
    ];
    (results, figures.iter().map(|(name, keys)| figure(name, keys)).collect())
}

fn awkward() -> (Results, Vec<Figure>) {
    let kinds =
        ["pca", "gaussian", "achlioptas", "sparse", "optimal", "pls", "sgd-pca", "fixed", "countsketch", "a", "b", "c"];
    let density = axis("projection.sparse.density", [0.001, 0.01, 0.1, 1.0]);
    let mut outline = outline(vec![density], &[1, 2, 5, 10, 20], &kinds, &[Kl]);
    outline.projections[9].legend =
        "A very long legend that goes on and on about the method and its many options ".repeat(3);
    outline.projections[10].legend = "<script>a&b δ² 漢 \u{7}".into();
    let results = results(outline, |at, k, index, _| {
        (3.0 + (index as f64 * 1.3 + k as f64 * at[0].ln()).sin() + index as f64 / k as f64, 0.02 * index as f64)
    });
    let one = "where = { k = 5, projection.sparse.density = 1 }";
    let long = "A long label that is wider than the figure, and so has to be wrapped over several lines of text";
    let figures = [
        ("twelve", "x = 'k'; where.projection.sparse.density = 1".to_owned()),
        ("long", format!("x = 'projection.sparse.density'; x_log = true; where.k = 5; width_mm = 85; title = '{long}'; x_label = '{long}'; y_label = '{long}'")),
        ("point", "x = 'k'; width_mm = 85; where = { k = 5, 'projection.sparse.density' = 1, projection = ['pca', 'gaussian'] }".to_owned()),
        ("twelve-bars", format!("kind = 'bars'; y_log = true; {one}")),
        ("grouped", "kind = 'bars'; x = 'k'; where = { k = [1, 5], projection.sparse.density = 1 }".to_owned()),
        ("twelve-winner", "kind = 'winner'; x = 'projection.sparse.density'; y = 'k'".to_owned()),
    ];
    (results, figures.iter().map(|(name, keys)| figure(name, keys)).collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let dir = PathBuf::from(std::env::args_os().nth(1).ok_or("give a folder to write in")?);
    for (name, (results, figures)) in [("two", two_curves()), ("shifts", shifts()), ("awkward", awkward())] {
        let start = Instant::now();
        let drawn = subspan_report::draw(&results, &figures)?;
        let drawing = start.elapsed();
        write_folder(&dir.join(name), &results, &drawn.files)?;
        println!(
            "{name}: drawn in {drawing:.1?}, {} rows written in {:.1?}",
            results.rows.len(),
            start.elapsed() - drawing
        );
        println!("{}{}\n", subspan_report::summary(&results), drawn.notices.join("\n"));
    }
    Ok(())
}

//! Declaring and checking figures.

mod common;

use common::{axis, outline, seeded, words};
use proptest::prelude::*;
use subspan_results::{Figure, Key, Layout, Metric, Outline, Subject, check_figures, default_figures, lay_out};

fn study() -> Outline {
    let axes = vec![words("data.shift", &["stretch", "move", "noise"]), axis("data.delta", &[0.0, 0.1 + 0.2, 2.0])];
    let metrics = [Metric::Kl, Metric::KlFloor, Metric::KlPointwise, Metric::Rmse, Metric::PaperTheorem1];
    outline(axes, &[1, 5], &["pca", "gaussian"], &metrics)
}

fn figure(keys: &str) -> Figure {
    toml::from_str(&format!("name = 'f'\n{}", keys.replace("; ", "\n"))).unwrap()
}

fn layout(keys: &str) -> subspan_message::Result<Layout> {
    lay_out(&[figure(keys)], &study()).map(|mut layouts| layouts.remove(0))
}

const AGAINST_K: &str = "x = 'k'; where = { data.shift = 'move', 'data.delta' = 0.3 }";

#[test]
fn panel_tables_stand_side_by_side_with_a_row_for_each_value() {
    let keys =
        "panels = 'data.shift'; where.k = 5; [[panel]]; x = 'data.delta'; [[panel]]; x = 'k'; where.data.delta = 2";
    let layout = layout(keys).unwrap();
    assert_eq!((layout.columns, layout.plots.len()), (2, 6));
    assert_eq!(layout.plots[2].selection[..3], [vec![1], vec![0, 1, 2], vec![1]]);
    assert_eq!(layout.plots[3].selection[..3], [vec![1], vec![2], vec![0, 1]]);
    assert_eq!(layout.plots[3].x, Key::K);
}

#[test]
fn shared_rows_are_drawn_once() {
    use Subject::{Floor, Full, Paper, Projection};
    let sources = |keys: &str| -> Vec<Subject> {
        layout(&format!("{AGAINST_K}; {keys}")).unwrap().plots[0].curves.iter().map(|curve| curve.source).collect()
    };
    assert_eq!(sources("y = ['kl', 'paper_theorem_1']; floor = true"), [Projection(0), Projection(1), Paper, Floor]);
    assert_eq!(sources("y = 'rmse'"), [Projection(0), Projection(1), Full]);
    assert_eq!(sources("y = 'kl_floor'"), [Floor]);
}

#[test]
fn undrawable_figures_are_refused_at_their_key() {
    for (keys, key, words) in [
        ("y = 'rsme'", "y", "Did you mean `rmse`?"),
        ("y = 'nll'", "y", "Add it to `metrics`"),
        ("y = 'kl_pointwise'; floor = true", "floor", "only `kl` and `kl_cov`"),
        ("y_log = true; y_range = [0, 1]", "y_range", "above 0"),
        ("y_range = [1, inf]", "y_range", "finite"),
        ("x_range = [10, 20]", "x_range", "No value"),
        ("y_log = true; y_lines = 0", "y_lines", "above 0"),
        ("series = 'k'", "series", "on an axis"),
        ("panels = 'shift'", "panels", "Did you mean `data.shift`?"),
        ("kind = 'bars'; x_log = true", "x_log", "does not apply"),
        ("kind = 'heatmap'; y = 'kl'", "y", "goes in `value`"),
        ("value = 'kl'", "value", "from `y`"),
        ("width_mm = nan", "width_mm", "40 to 500"),
        ("columns = 0", "columns", "1 or more"),
    ] {
        let error = layout(&format!("{AGAINST_K}; {keys}")).unwrap_err();
        assert_eq!(error.place().key, Some(format!("figure.0.{key}")), "{keys}");
        assert!(error.to_string().contains(words), "{keys}: {error}");
    }
    let message = |keys| layout(keys).unwrap_err().to_string();
    assert!(message("x = 'k'; panels = 'data.shift'").contains("where = { \"data.delta\" = 0 }"));
    assert!(message("x = 'k'; where.data.delta = 1.9").contains("nearest value is 2."));
    assert!(
        message("kind = 'heatmap'; x = 'k'; y = 'data.delta'; panels = 'data.shift'").contains("`projection` has 2")
    );
}

#[test]
fn an_error_points_at_the_table_that_sets_the_key() {
    let place = |keys: &str| layout(&format!("{AGAINST_K}; {keys}")).unwrap_err().place().key.clone().unwrap();
    assert_eq!(place("[[panel]]; [[panel]]; y = 'nope'"), "figure.0.panel.1.y");
    assert_eq!(place("y = 'nope'; [[panel]]"), "figure.0.y");
}

#[test]
fn names_must_be_safe_and_distinct() {
    let named = |name: &str| Figure { name: name.into(), ..figure(AGAINST_K) };
    for name in ["", "..", "../up", "/root", "a/b", "a\\b", ".hidden", "-flag", "NUL", "c:d", "KL"] {
        let error = check_figures(&[named("kl"), named(name)], &study()).unwrap_err();
        assert_eq!(error.place().key.as_deref(), Some("figure.1.name"), "{name}");
    }
}

#[test]
fn declarations_round_trip_and_deny_unknown_keys() {
    let declared = figure(
        "y = ['kl', 'rmse']; x_lines = [0, { at = 1.5, label = 'a' }]; [[panel]]; where = { k = [5], a.b = 'c' }",
    );
    let text = toml::to_string(&declared).unwrap();
    assert_eq!(toml::from_str::<Figure>(&text).unwrap(), declared);
    assert!(text.contains("k = [5]") && !text.contains("title"), "{text}");
    for keys in ["colour = 1", "[[panel]]\ncolour = 1", "x_lines = [{ at = 0, colour = 1 }]"] {
        let error = toml::from_str::<Figure>(&format!("name = 'f'\n{keys}")).unwrap_err();
        assert!(error.message().starts_with("unknown field `colour`, expected"), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn default_figures_are_valid_whenever_there_is_an_axis(
        sweep in prop::collection::vec((1..40usize, any::<bool>()), 0..5),
        ks in prop::sample::select(vec![1, 2, 3, 50]),
        projections in 1..30usize,
        metrics in prop::sample::subsequence(Metric::ALL, 1..5),
    ) {
        let names: Vec<String> = (0..40).map(|index| format!("p{index}")).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let powers: Vec<f64> = (0..40).map(|power| 2f64.powi(power)).collect();
        let axes = sweep.iter().zip(&names).map(|(&(count, is_words), key)| {
            if is_words { words(key, &names[..count]) } else { axis(key, &powers[..count]) }
        });
        let outline = outline(axes.collect(), &Vec::from_iter(1..=ks), &names[..projections], &metrics);
        let figures = default_figures(&outline);
        prop_assert_eq!(figures.is_empty(), outline.points() == 1 && ks == 1);
        prop_assert_eq!(check_figures(&figures, &outline).map_err(|error| error.to_string()), Ok(()));
    }
}

//! The drawn files.

mod common;

use common::{axis, figure, outline, results};
use proptest::prelude::*;
use resvg::usvg::{self, Node, Rect};
use subspan_report::{Drawn, draw};
use subspan_results::{Metric, Results, check_figures};

fn study(kinds: &[&str]) -> Results {
    let outline = outline(vec![axis("data.delta", [0.0, 1.0, 2.0])], &[1, 2], kinds, &[Metric::Kl, Metric::KlFloor]);
    results(outline, |at, k, index, _| (at[0] * (k + index) as f64, 0.1 * index as f64))
}

fn lines(results: &Results, keys: &str) -> Drawn {
    draw(results, &[figure("f", &format!("x = 'data.delta'; where.k = 1; {keys}"))]).unwrap()
}

fn svg(drawn: &Drawn) -> &str {
    str::from_utf8(&drawn.files[0].1).unwrap()
}

#[test]
fn every_format_has_the_true_size() {
    let drawn = lines(&study(&["pca"]), "width_mm = 127; height_mm = 50.8");
    assert_eq!(drawn.files.iter().map(|file| &file.0).collect::<Vec<_>>(), ["f.svg", "f.png", "f.pdf", "report.html"]);
    assert!(svg(&drawn).contains("width=\"127mm\" height=\"50.8mm\""));
    let png = png::Decoder::new(std::io::Cursor::new(&drawn.files[1].1)).read_info().unwrap();
    assert_eq!((png.info().size(), png.info().pixel_dims.unwrap().xppu), ((1500, 600), 11811));
    let pdf = String::from_utf8_lossy(&drawn.files[2].1);
    let media_box = pdf.split("/MediaBox [").nth(1).and_then(|rest| rest.split(']').next()).unwrap();
    let points: Vec<f64> = media_box.split(' ').map(|number| number.parse::<f64>().unwrap().round()).collect();
    assert_eq!(points, [0.0, 0.0, 360.0, 144.0]);
    assert!(pdf.contains("DejaVuSans") && drawn.notices.is_empty());
}

#[test]
fn the_same_results_give_the_same_bytes() {
    let results = study(&["pca", "gaussian", "pls"]);
    let first = lines(&results, "floor = true");
    assert!((0..4).all(|_| lines(&results, "floor = true") == first));
    assert_eq!(svg(&first).matches("\nFloor\n").count(), 1);
}

#[test]
fn a_kind_keeps_its_colour_and_twelve_series_have_twelve() {
    assert!(svg(&lines(&study(&["gaussian"]), "")).contains("#D55E00"));
    assert!(!svg(&lines(&study(&["gaussian"]), "")).contains("#0072B2"));
    let drawn = lines(&study(&["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "pca", "pls"]), "");
    let curves = svg(&drawn).lines().filter(|line| line.contains("stroke-width=\"35\""));
    let colours: std::collections::HashSet<_> =
        curves.map(|line| &line.split("stroke=").nth(1).unwrap()[..9]).collect();
    assert_eq!(colours.len(), 12);
}

#[test]
fn nothing_is_left_out_without_a_notice() {
    let long = format!("y_label = '{}'", "long ".repeat(100));
    for (keys, notice) in [
        ("y_log = true; kind = 'bars'", "1 value is ≤ 0"),
        ("x_log = true", "1 x value is ≤ 0"),
        ("y_range = [0, 0.5]", "2 values are outside `y_range`"),
        ("x_range = [0, 1]", "1 x value is outside `x_range`"),
        ("title = '漢'", "the font lacks “漢”"),
        ("height_mm = 30; title = \"a\\nb\\nc\"", "does not fit in 30 mm"),
        (&long, "is shortened"),
    ] {
        let notices = lines(&study(&["pca"]), keys).notices;
        assert!(notices.len() == 1 && notices[0].contains(notice), "{keys}: {notices:?}");
    }
}

/// The boxes of all text as a renderer lays it out, and the page's size.
fn text_boxes(svg: &str) -> (Vec<Rect>, usvg::Size) {
    fn collect(group: &usvg::Group, boxes: &mut Vec<Rect>) {
        for node in group.children() {
            match node {
                Node::Group(group) => collect(group, boxes),
                Node::Text(text) => boxes.extend(text.flattened().bounding_box().transform(text.abs_transform())),
                _ => {}
            }
        }
    }
    let mut options = usvg::Options::default();
    options.fontdb_mut().load_font_data(dejavu::sans::regular().to_vec());
    let tree = usvg::Tree::from_str(svg, &options).unwrap();
    let mut boxes = Vec::new();
    collect(tree.root(), &mut boxes);
    (boxes, tree.size())
}

proptest! {
    #![proptest_config(common::seeded(64))]

    #[test]
    fn text_never_overlaps_or_leaves_the_page(
        kind in prop::sample::select(&[
            "y_log = true; panels = 'k'",
            "x_log = true; series = ['projection', 'k']",
            "kind = 'bars'; where.k = 1",
            "kind = 'bars'; y_log = true; panels = 'k'",
            "kind = 'heatmap'; y = 'k'; panels = 'projection'",
            "kind = 'heatmap'; y = 'k'; value_log = true; where.projection = 'pca'",
            "kind = 'winner'; y = 'k'",
        ][..]),
        values in prop::collection::vec(
            prop::sample::select(&[0.0, -1.0, 1.0, 1.0 + 1e-8, 0.37, 4321.0, 1e-15, 5e-324, -1e300, f64::MAX, f64::NAN][..]),
            1..4,
        ),
        (points, start, step) in (1..12u32, prop::sample::select(&[0.0, -1.0, 1e6][..]), -8..8i32),
        width in 50..180,
        height in prop::option::of(55..90),
        label in "[a-zW ]{0,60}",
    ) {
        let deltas = axis("data.delta", (0..points).map(|point| start + f64::from(point) * 10f64.powi(step)));
        let mut outline = outline(vec![deltas], &[1, 2], &["pca", "gaussian"], &[Metric::Kl]);
        outline.projections[1].legend.clone_from(&label);
        let results = results(outline, |_, k, index, _| (values[(k + index) % values.len()], values[0].abs() / 10.0));
        let height = height.map(|height| format!("height_mm = {height}")).unwrap_or_default();
        let keys = format!("x = 'data.delta'; width_mm = {width}; title = '{label}'; y_label = '{label}'; {height}; {kind}");
        let figures = [figure("f", &keys)];
        prop_assume!(check_figures(&figures, &results.outline).is_ok());

        let drawn = draw(&results, &figures).unwrap();
        prop_assume!(drawn.notices.iter().all(|notice| !notice.contains("may overlap")));
        let (boxes, page) = text_boxes(svg(&drawn));
        prop_assert!(boxes.len() >= 3);
        for (index, a) in boxes.iter().enumerate() {
            prop_assert!(a.left() >= 0.0 && a.top() >= 0.0 && a.right() <= page.width() && a.bottom() <= page.height(), "{a:?}");
            prop_assert!(boxes[..index].iter().all(|b| a.intersect(b).is_none()), "{a:?}");
        }
    }
}

fn two_panels(keys: &str, panels: &str) -> Drawn {
    let metrics = [Metric::Kl, Metric::KlCov];
    let outline = outline(vec![axis("data.delta", [0.0, 1.0])], &[1, 2], &["pca", "gaussian"], &metrics);
    let results = results(outline, |at, k, index, _| (1.0 + at[0] + (k + index) as f64, 1.0));
    draw(&results, &[figure("f", &format!("x = 'data.delta'; {keys}; panel = [{panels}]"))]).unwrap()
}

#[test]
fn no_two_entries_of_a_legend_look_alike() {
    let drawn = two_panels("", "{ where.k = 1 }, { series = ['projection', 'k'] }");
    // The legend's lines are drawn last, and each one is followed by its marker and its label.
    let look = |label: &str| {
        let before = svg(&drawn).split(&format!("\n{label}\n")).next().unwrap();
        let (above, line) = before.rsplit_once("<polyline").unwrap();
        let dash = above.lines().last().filter(|tag| tag.contains("dasharray"));
        (dash, line.split("points=").next().unwrap())
    };
    let labels = ["pca", "gaussian", "pca, k = 1", "pca, k = 2", "gaussian, k = 1", "gaussian, k = 2"];
    assert_eq!(std::collections::HashSet::from(labels.map(look)).len(), labels.len());
}

#[test]
fn winner_maps_of_different_metrics_name_them() {
    let drawn = two_panels("kind = 'winner'; y = 'k'", "{ value = 'kl' }, { value = 'kl_cov' }");
    assert!(svg(&drawn).contains("\nkl\n") && svg(&drawn).contains("\nkl_cov\n"));
}

#[test]
fn bands_show_through_each_other() {
    let drawn = two_panels("where.k = 1", "{}");
    assert_eq!(svg(&drawn).matches("<polygon fill-opacity=\"0.2\"").count(), 2);
}

#[test]
fn a_map_over_doubling_k_names_its_own_values() {
    let outline = outline(vec![axis("data.delta", [0.5, 1.5])], &[4, 8, 16], &["pca", "gaussian"], &[Metric::Kl]);
    let results = results(outline, |_, _, index, _| (index as f64, 0.0));
    let drawn = draw(&results, &[figure("f", "kind = 'winner'; x = 'data.delta'; y = 'k'")]).unwrap();
    assert!(["\n4\n", "\n8\n", "\n16\n"].iter().all(|tick| svg(&drawn).contains(tick)));
}

#[test]
fn panels_of_one_metric_share_their_y_axis() {
    let outline = outline(vec![axis("data.delta", [0.0, 1.0])], &[1, 2], &["pca"], &[Metric::Kl, Metric::KlMean]);
    // Only the last panel reaches a tick at 800.
    let results = results(outline, |at, k, _, metric| {
        (k as f64 * if at[0] > 0.0 && metric == Metric::Kl { 450.0 } else { 1.0 }, 0.0)
    });
    for (keys, ticks) in [
        ("panels = 'data.delta'", 2),
        ("panels = 'data.delta'; kind = 'bars'", 2),
        ("panels = 'data.delta'; share_y = false", 1),
        ("panels = 'metric'; where.'data.delta' = 1", 1),
        ("panels = 'metric'; where.'data.delta' = 1; share_y = true", 2),
        ("panels = ['metric', 'data.delta']", 2),
    ] {
        let drawn = draw(&results, &[figure("f", &format!("x = 'k'; {keys}"))]).unwrap();
        assert_eq!(svg(&drawn).matches("\n800\n").count(), ticks, "{keys}");
    }
}

#[test]
fn a_yardstick_wins_no_cell_of_a_map() {
    let mut results = study(&["pca", "pls"]);
    let map = |results: &Results| draw(results, &[figure("f", "kind = 'winner'; x = 'data.delta'; y = 'k'")]).unwrap();
    let pca_colour = "#0072B2";
    assert!(svg(&map(&results)).contains(pca_colour));
    results.outline.projections[0].saw.test_inputs = true;
    let drawn = map(&results);
    assert!(!svg(&drawn).contains(pca_colour) && svg(&drawn).contains("A yardstick takes no part"));
}

#[test]
fn the_page_has_the_results_before_their_crossings() {
    let outline = outline(vec![axis("data.delta", [0.0, 1.0, 2.0])], &[1], &["pca", "pls"], &[Metric::Kl]);
    let results = results(outline, |at, _, index, _| (if index == 0 { at[0] } else { 0.5 }, 0.0));
    let page = String::from_utf8(draw(&results, &[]).unwrap().files.remove(0).1).unwrap();
    assert!(page.find(">Tables<").unwrap() < page.find(">Crossings<").unwrap());
}

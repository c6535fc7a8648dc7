//! Tables and figures for a paper.

use crate::support::{Sandbox, assert_mentions};

/// With X = X* = I and no labels, PCA's kl is (d − k)(ln 1.5 − 1/3)/2, which is the floor.
const TEXT: &str = r#"
k = [1, 2, 4]
trials = 40
metrics = ["kl", "kl_floor", "coverage"]
data = { kind = "identity-delta", d = 4, weights_sd = 0 }
sweep = { "data.delta" = [0, 3] }

[[projection]]
kind = "pca"
legend = '[a_b] & 5% \input{x} | <i>'

[[projection]]
kind = "gaussian"
scale = "raw"
legend = '$P_{\mathrm{raw}}$, δ'
"#;

fn drawn(keys: &str) -> (String, String) {
    let sandbox = Sandbox::new();
    sandbox.write("study.toml", format!("{TEXT}[[figure]]\nname = 'own'\n{}", keys.replace("; ", "\n")));
    (sandbox.does("run study.toml --out out").stderr, sandbox.read("out/own.svg"))
}

#[test]
fn a_table_has_the_stored_numbers_with_the_best_in_bold_and_names_as_text() {
    let sandbox = Sandbox::new();
    let random = sandbox.run(TEXT, &[]).at("data.delta", 0).at("k", 1).one("gaussian", "kl");
    let latex = sandbox.does("table out --where data.delta=0 --where k=1,2").stdout;
    let decimals = (1.0 - random.se().log10().floor()) as usize;
    let first =
        format!(r"1 & \textbf{{0.1082}} & {:.decimals$} $\pm$ {:.decimals$} & 0.1082 \\", random.mean(), random.se());
    let header = r"k & {[}a\_b] \& 5\% \textbackslash{}input\{x\} \textbar{} \textless{}i\textgreater{} & \$P\_";
    assert_mentions(&latex, &["data.delta = 0", r"\begin{tabular}{lrrr}", r"\toprule", header, &first, r"\bottomrule"]);
    assert!(latex.is_ascii());
    assert_mentions(&sandbox.does("table out --math").stdout, &[r"P\textsubscript{raw}, $\delta$"]);
    sandbox.run(TEXT, &["--set", r"projection.pca.legend=$\hat\sigma \frac{a}{b}$"]);
    let set = sandbox.does("table out --math");
    assert!(
        set.stdout.is_ascii() && set.stdout.contains(r"$\hat{\mbox{$\sigma$}}$") && set.stderr.contains(r"\frac is")
    );
    sandbox.run(TEXT, &[]);
    let markdown = sandbox.does("table out --format markdown").stdout;
    assert_mentions(&markdown, &[r"\[a\_b\] &amp; 5% \\input{x} \| &lt;i&gt;", "| 0 | 1 | **0.1082** |"]);
    let csv = sandbox.prints("table out --format csv --where projection=gaussian --where k=1");
    assert_eq!((csv.0[0].number("gaussian"), csv.0[0].number("gaussian_se")), (random.mean(), random.se()));
    assert_mentions(&sandbox.does("table out --metric coverage").stdout, &["Full model"]);
    sandbox.will_not("table out --metric kl_flor", &["did you mean `kl_floor`"]);
    sandbox.will_not("table out --where k=3", &["--where k=3", "nearest value"]);
    sandbox.will_not("table out --where delta=3", &["data.delta"]);
}

#[test]
fn a_figure_takes_letters_a_serif_font_maths_and_shared_labels() {
    let keys = r"x = 'k'; panels = 'data.delta'; width_mm = 82.5; y_label = '$D_{\mathrm{KL}}(\sigma^2) \foo$'";
    let (_, plain) = drawn(keys);
    assert_mentions(&plain, &["DejaVu Sans", r"$P_{\mathrm{raw}}$", "standard error"]);
    assert_eq!(plain.matches("Subspace size k").count(), 1);
    let (said, set) =
        drawn(&format!("{keys}; letters = true; font = 'serif'; math = true; footnote = false; legend = 'none'"));
    assert_mentions(&set, &["width=\"82.5mm\"", "(a) δ = 0", "(b) δ = 3", "DejaVu Serif", ">KL</tspan>", "(σ</tspan>"]);
    assert_eq!(set.matches(">KL</tspan>").count(), 1);
    assert!(["DejaVu Sans", "standard error", "raw"].iter().all(|text| !set.contains(text)));
    assert_mentions(&said, &[r"\foo in"]);
}

#[test]
fn a_legend_inside_takes_no_height_unless_it_has_no_room() {
    let height = |svg: &str| svg.split('"').nth(5).unwrap().to_owned();
    let [none, inside, below] = ["none", "inside", "below"]
        .map(|place| drawn(&format!("x = 'k'; where = {{ 'data.delta' = 0 }}; legend = '{place}'")).1);
    assert!(inside.contains("a_b") && height(&inside) == height(&none) && height(&below) != height(&none));
    assert_mentions(&drawn("x = 'k'; panels = 'data.delta'; width_mm = 82.5; legend = 'inside'").0, &["goes below"]);
}

#[test]
fn every_point_has_a_marker_and_a_log_axis_shows_zero() {
    let keys = "x = 'k'; where = { 'data.delta' = 0, projection = 'pca' }; y_log = true; legend = 'none'";
    let (said, svg) = drawn(keys);
    let attribute = |element: &str, name: &str| {
        element.split(&format!("{name}=\"")).nth(1).unwrap().split('"').next().unwrap().to_owned()
    };
    let centres =
        svg.split("<circle").skip(1).map(|disc| format!("{},{}", attribute(disc, "cx"), attribute(disc, "cy")));
    let centres = Vec::from_iter(centres);
    assert!(centres.len() == 3 && svg.contains(&format!("points=\"{} \"", centres.join(" "))), "{centres:?}");
    assert!(svg.contains(">\n0\n</text>") && !said.contains("left off"));
}

#[test]
fn a_yardstick_is_marked_and_never_in_bold() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TEXT}[[projection]]\nkind = 'optimal'"), &["--set", "data.weights_sd=3"]);
    let markdown = sandbox.does("table out --format markdown --where k=1 --where data.delta=3").stdout;
    let cells = Vec::from_iter(markdown.lines().nth(2).unwrap().split(" | "));
    assert!((cells[2].starts_with("**") || cells[3].starts_with("**")) && !cells[4].contains('*'), "{markdown}");
    assert_mentions(&markdown, &[r"optimal\* |", r"\* marks a yardstick"]);
}

#[test]
fn a_projection_has_its_own_style_which_plot_can_change() {
    let sandbox = Sandbox::new();
    let study = |style: &str| {
        let figure = "figure = [{ name = 'own', x = 'k', legend = 'none' }]";
        format!("k = [1, 2, 3]\ndata.kind = 'shifted'\n{figure}\n[[projection]]\nkind = 'pca'\n{style}")
    };
    let looks = || {
        let svg = sandbox.read("out/own.svg");
        (["#0072B2", "#123ABC"].map(|colour| svg.contains(colour)), svg.contains("<circle"), svg.contains("dasharray"))
    };
    let plain = sandbox.run(&study(""), &[]);
    assert_eq!(looks(), ([true, false], true, false));
    let styled = sandbox.run(&study("marker = 'star'\nline = 'dotted'"), &["--set", "projection.pca.color=#123abc"]);
    assert_eq!((looks(), styled.means()), (([false, true], false, true), plain.means()));
    sandbox.does("plot out");
    assert_eq!(looks(), ([false, true], false, true));

    sandbox.write("other.toml", study("line = 'dashed'"));
    assert!(!sandbox.does("plot out other.toml").stderr.contains("differs"));
    assert_eq!(looks(), ([true, false], true, true));
    for (style, words) in [("color = 'rde'", "#0072B2"), ("marker = 'cirlce'", "did you mean"), ("line = 3", "line")] {
        sandbox.write("bad.toml", study(style));
        sandbox.will_not("check bad.toml", &["bad.toml, line 6", words]);
        sandbox.will_not("plot out bad.toml", &["bad.toml, line 6", words]);
    }
}

#[test]
fn one_projections_option_splits_only_the_series_that_it_changes() {
    let sandbox = Sandbox::new();
    let study = "k = [1, 2]\ntrials = 5\nbaseline = 'gaussian'\ndata.kind = 'shifted'\n\
        projection = [{ kind = 'pca' }, { kind = 'gaussian' }]\nsweep = { 'projection.gaussian.scale' = ['raw', 'jl'] }";
    let figure = |y| {
        format!("\n[[figure]]\nname = '{y}'\nx = 'k'\ny = '{y}'\nseries = ['projection', 'projection.gaussian.scale']")
    };
    sandbox.run(&format!("{study}{}{}", figure("kl"), figure("kl_gain")), &[]);
    let counts = |name| ["\npca", "\ngaussian"].map(|label| sandbox.read(name).matches(label).count());
    assert_eq!((counts("out/kl.svg"), counts("out/kl_gain.svg")), ([1, 2], [2, 2]));
}

#[test]
fn several_metrics_get_a_column_each_and_a_wide_table_shrinks() {
    let sandbox = Sandbox::new();
    let stored = sandbox.run(TEXT, &[]).at("data.delta", 0).at("k", 1);
    let several = "table out --metric kl,coverage --where data.delta=0 --where k=1,2";
    let csv = sandbox.prints(&format!("{several} --format csv")).at("k", 1);
    let labels = Vec::from_iter(csv.0.iter().map(|line| line.text("projection")));
    assert_eq!(labels, ["pca", "gaussian", "full", "floor"]);
    for metric in ["kl", "coverage"] {
        let (own, row) = (&csv.0[1], stored.one("gaussian", metric));
        assert_eq!((own.number(metric), own.number(&format!("{metric}_se"))), (row.mean(), row.se()));
    }
    let latex = sandbox.does(several).stdout;
    let lines = [
        r"{llrr}",
        r"k & Method & kl & coverage \\",
        r"& \textbf{0.1082} &",
        "& Floor & 0.1082 & -- \\\\\n\\midrule\n2 & ",
    ];
    assert_mentions(&latex, &lines);
    assert_mentions(&latex, &["graphicx", r"\resizebox{\ifdim\width>\linewidth"]);
    assert!(!sandbox.does("table out --metric kl_floor").stdout.contains("resizebox"));
    sandbox.will_not("table out --metric kl,rmse", &["--metric rmse", "not measured"]);
}

#[test]
fn the_page_sets_maths_as_the_figures_do_and_shows_no_backticks() {
    let sandbox = Sandbox::new();
    let figure = r"name = 'own'; x = 'k'; panels = 'data.delta'; math = true; title = '$\sigma$'; legend = 'inside'; width_mm = 82.5";
    sandbox.run(&format!("baseline = 'pca'\n{TEXT}[[figure]]\n{}", figure.replace("; ", "\n")), &[]);
    let page = sandbox.read("out/report.html");
    let (shown, _) = page.split_once("<h2>Settings").unwrap();
    assert_mentions(shown, &["<th>P<sub>raw</sub>, δ</th>", "<td>P<sub>raw</sub>, δ</td>", "<code>baseline</code>"]);
    assert!(!shown.contains(['$', '`']) && shown.contains("&lt;i&gt;") && !shown.contains("<i>"));
}

#[test]
fn math_at_the_top_is_the_default_for_every_figure_and_table() {
    let sandbox = Sandbox::new();
    let figures = "[[figure]]\nname = 'set'\nx = 'k'\npanels = 'data.delta'\n\
                   [[figure]]\nname = 'typed'\nx = 'k'\npanels = 'data.delta'\nmath = false";
    let is_typed = |text: &str| text.contains("mathrm");
    sandbox.run(&format!("math = true\n{TEXT}{figures}"), &[]);
    assert!(!is_typed(&sandbox.read("out/set.svg")) && is_typed(&sandbox.read("out/typed.svg")));
    assert_mentions(&sandbox.does("table out").stdout, &[r"P\textsubscript{raw}"]);
    assert_mentions(&sandbox.does("table out --format markdown").stdout, &["P<sub>raw</sub>, δ", "&lt;i&gt;"]);
    assert!(is_typed(&sandbox.does("table out --format markdown --no-math").stdout));

    // It changes no number, so `plot` takes it from an edited file.
    sandbox.write("edited.toml", format!("{TEXT}{figures}"));
    assert!(!sandbox.does("plot out edited.toml").stderr.contains("differs"));
    assert!(is_typed(&sandbox.read("out/set.svg")));
}

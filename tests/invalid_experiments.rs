//! Bad input is refused before any work, with exit 2, the line, the value and the remedy.

use crate::support::Sandbox;

/// So many trials that a refusal which came after the work would never come.
const SOUND: &str = r#"trials = 1000000000
k = 2
metrics = ["kl"]

[model]
noise_sd = 1.0

[data]
kind = "identity-delta"
d = 4

[[projection]]
kind = "pca"

[[projection]]
kind = "sparse"
scale = "raw"

[sweep]
"data.delta" = [0, 1]

[[figure]]
name = "kl"
x = "data.delta"
"#;

const IDENTITY: &str = "kind = \"identity-delta\"\nd = 4";
const SWEEP: &str = "\"data.delta\" = [0, 1]";

#[track_caller]
fn assert_refused(experiment: &str, parts: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", experiment);
    sandbox.refuses(&["check", "e.toml"], parts);
    sandbox.refuses(&["run", "e.toml"], &["e.toml"]);
    assert!(!sandbox.path("results").exists());
}

#[track_caller]
fn assert_edit_refused(from: &str, to: &str, parts: &[&str]) {
    assert!(SOUND.contains(from));
    assert_refused(&SOUND.replacen(from, to, 1), parts);
}

#[test]
fn the_unedited_experiment_is_valid() {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", format!("\u{feff}{}", SOUND.replace('\n', "\r\n")));
    assert!(sandbox.succeeds(&["check", "e.toml"]).stdout.contains("valid"));
}

#[test]
fn unknown_keys_and_kinds_get_the_nearest() {
    assert_edit_refused("trials", "trails", &["line 1:", "trails", "did you mean `trials`"]);
    assert_edit_refused("\"kl\"]", "\"kl_flor\"]", &["line 3:", "kl_flor", "did you mean `kl_floor`"]);
    assert_edit_refused("noise_sd", "noise_std", &["line 6:", "did you mean `noise_sd`"]);
    assert_edit_refused("identity-delta", "identity_delta", &["line 9:", "did you mean `identity-delta`"]);
    assert_edit_refused("d = 4", "d = 4\nweight_sd = 1", &["line 11:", "did you mean `weights_sd`"]);
    assert_edit_refused("\"pca\"", "\"gausian\"", &["line 13:", "\"gausian\"", "did you mean `gaussian`"]);
    assert_edit_refused("scale", "scael", &["line 17:", "did you mean `scale`"]);
    assert_edit_refused("\"raw\"", "\"orthonormel\"", &["line 17:", "did you mean `orthonormal`"]);
    assert_edit_refused(SWEEP, "data.detla = [0, 1]", &["line 20:", "did you mean `data.delta`"]);
    assert_edit_refused(SWEEP, "'data.delta' = { from = 0, to = 1, step = 2 }", &["line 20:", "did you mean `steps`"]);
    assert_edit_refused("k = 2", "k = 2\nbaseline = 'pcA'", &["line 3:", "did you mean `pca`"]);
    assert_edit_refused("name =", "tilte = 'a'\nname =", &["line 23:", "did you mean `title`"]);
}

/// toml's errors are reworded by their text, so this notices if a new version of toml or serde words them otherwise.
#[test]
fn values_of_the_wrong_type_are_explained_without_rusts_names() {
    let figure_with = |key: &str, parts: &[&str]| assert_edit_refused("name =", &format!("{key}\nname ="), parts);
    assert_edit_refused("1000000000", "1e3", &["line 1:", "expected a whole number, 0 or more, written with no point"]);
    assert_edit_refused("d = 4", "d = 'four'", &["line 10:", "expected a whole number, 0 or more"]);
    assert_edit_refused("[\"kl\"]", "'kl'", &["line 3:", "expected a list"]);
    assert_edit_refused("\"raw\"", "1", &["line 17:", "expected a word in quotes"]);
    assert_edit_refused("\"raw\"", "{ from = 0, to = 1 }", &["line 17:", "expected a word in quotes"]);
    assert_edit_refused("name = \"kl\"", "", &["line 22:", "`name` is missing; add it"]);
    figure_with("width_mm = 'wide'", &["line 23:", "expected a number"]);
    figure_with("where = 3", &["line 23:", "expected a table"]);
    figure_with("panel = [3]", &["line 23:", "expected a table"]);
    let of_other_design = "kind = 'noisy-labels'\ndesign = 'identity-delta'\nshift = 'move'";
    assert_edit_refused(IDENTITY, of_other_design, &["line 11:", "this key needs design = \"shifted\""]);
}

#[test]
fn common_slips_are_told_what_to_write() {
    assert_edit_refused("\"pca\"", "'optimal-train'", &["line 13:", "kind = \"optimal\" and inputs = \"train\""]);
    assert_edit_refused("d = 4", "d = 4\nseed = 3", &["line 11:", "above the first [table]"]);
    assert_edit_refused("[[figure]]", "[figure]", &["line 22:", "[[figure]]"]);
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", SOUND);
    sandbox.refuses(&["check", "e.toml", "--set", "delta=3"], &["`data.delta`"]);
    sandbox.refuses(&["check", "one.toml", "e.toml", "two.toml"], &["one.toml", "two.toml"]);
    let sets = ["--set", "data.delta=1,2,3", "--set", "metrics=kl,rmse", "--set", "title=2024"];
    assert!(sandbox.succeeds(&[&["check", "e.toml"], &sets[..]].concat()).stdout.contains("3 sweep points"));
}

#[test]
fn an_option_that_no_sweep_point_uses_gets_a_notice() {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", "k = 1\ndata = { kind = 'noisy-labels', dof = 5 }\nprojection = [{ kind = 'pca' }]");
    assert!(sandbox.succeeds(&["check", "e.toml"]).stderr.contains("data.dof has no effect"));
    assert_eq!(
        sandbox.succeeds(&["check", "e.toml", "--set", "sweep.data.noise=['gaussian', 'student-t']"]).stderr,
        ""
    );
}

#[test]
fn values_out_of_range_get_the_remedy() {
    assert_edit_refused("1000000000", "0", &["line 1:", "trials = 0", "give 1 to"]);
    assert_edit_refused("1000000000", "-3", &["line 1:", "trials = -3", "whole number"]);
    assert_edit_refused("k = 2", "k = 0", &["line 2:", "k = 0", "from 1"]);
    assert_edit_refused("k = 2", "k = 1.5", &["line 2:", "k = 1.5", "whole numbers"]);
    assert_edit_refused("1.0", "0", &["line 6:", "noise_sd = 0", "positive"]);
    assert_edit_refused("1.0", "'fit'", &["line 6:", "a number or \"auto\""]);
    assert_edit_refused("d = 4", "d = 4\naxis = 5", &["line 11:", "axis = 5", "1 to d = 4"]);
    assert_edit_refused("scale = \"raw\"", "density = 0.1", &["line 17:", "density = 0.1", "1/d = 0.25"]);
    assert_edit_refused(SWEEP, &format!("{SWEEP}\ndata.weights_sd = [-2]"), &["line 21:", "= -2", "0 or more"]);
    assert_edit_refused(
        IDENTITY,
        "kind = 'shifted'\nshift = 'rotate'\nalong = 'leading'",
        &["line 11:", "\"trailing\""],
    );
    assert_edit_refused(IDENTITY, "kind = 'noisy-labels'\nn = 30", &["line 10:", "n = 30", "design = \"shifted\""]);
}

#[test]
fn k_is_checked_at_every_sweep_point() {
    let experiment = SOUND.replace(SWEEP, "'data.d' = [4, 3, 1]").replace("x = \"data.delta\"", "x = 'data.d'");
    assert_refused(&experiment, &["line 2:", "k = 2", "d = 1", "(at data.d = 1)"]);
}

#[test]
fn labels_are_unique_names() {
    assert_edit_refused("scale = \"raw\"", "label = 'pca'", &["line 17:", "repeated"]);
    assert_edit_refused("kind = \"sparse\"\nscale = \"raw\"", "kind = 'pca'", &["line 16:", "repeated", "`label`"]);
    assert_edit_refused("scale = \"raw\"", "label = 'full'", &["line 17:", "reserved"]);
    assert_edit_refused("scale = \"raw\"", "label = '=1+1'", &["line 17:", "`legend`"]);
}

#[test]
fn sizes_must_match() {
    let inline = |data: &str, projection: &str| {
        format!("k = 1\nmetrics = ['rmse']\n[data]\nkind = 'inline'\n{data}\n[[projection]]\n{projection}")
    };
    let sound = "x_train = [[1, 0], [0, 1]]\ny_train = [1, 2]\nx_test = [[1, 1]]\ny_test = [0]";
    assert_refused(&inline(&sound.replace("[0, 1]]", "[0]]"), "kind = 'pca'"), &["line 5:", "row 2 has 1"]);
    assert_refused(&inline(&sound.replace("[1, 2]", "[1]"), "kind = 'pca'"), &["line 6:", "1 labels for 2 rows"]);
    assert_refused(
        &inline(&sound.replace("[1, 1]", "[1, 1, 1]"), "kind = 'pca'"),
        &["line 7:", "has 3 numbers; give 2"],
    );
    assert_refused(&inline(&sound.replace("y_test", "#"), "kind = 'pca'"), &["line 2:", "rmse needs test labels"]);
    assert_refused(&inline(sound, "kind = 'fixed'\nmatrix = [[1]]"), &["line 11:", "1×1", "2 features"]);
    assert_refused(&inline(sound, "kind = 'fixed'\nfile = 'absent.csv'"), &["absent.csv"]);
}

#[test]
fn numbers_must_be_finite() {
    assert_edit_refused("1.0", "inf", &["line 6:", "= inf", "finite"]);
    assert_edit_refused("[0, 1]", "[0, nan]", &["line 20:", "finite"]);
    assert_edit_refused("[0, 1]", "{ from = 0, to = inf, steps = 2 }", &["line 20:", "finite"]);
}

#[test]
fn jobs_past_the_limits_are_refused() {
    assert_edit_refused("d = 4", "d = 1000000", &["line 8:", "GB of memory", "memory_gb"]);
    assert_edit_refused("d = 4", "d = 9223372036854775807", &["GB of memory"]);
    assert_edit_refused("[0, 1]", "{ from = 0, to = 1, steps = 1000000000000 }", &["line 20:", "the limit is 100000"]);
    let wide = "{ from = 0, to = 1, steps = 1000 }";
    assert_edit_refused("[0, 1]", &format!("{wide}\ndata.weights_sd = {wide}"), &["line 21:", "1000000 sweep points"]);
    assert_refused(&SOUND.replace("[0, 1]", wide).replace("k = 2", "k = { from = 1, to = 900 }"), &["1800000 rows"]);
}

#[test]
fn figures_that_cannot_be_drawn_are_refused() {
    assert_edit_refused("k = 2", "k = [1, 2]", &["line 22:", "k"]);
    assert_edit_refused("name = \"kl\"", "name = '../kl'", &["line 23:", "../kl"]);
    assert_edit_refused("name =", "y = 'rmse'\nname =", &["line 23:", "rmse"]);
    assert_edit_refused("name =", "floor = true\nname =", &["line 23:", "kl_floor"]);
}

#[test]
fn broken_files_and_overrides_are_refused() {
    assert_edit_refused("k = 2", "k = ", &["line 2"]);
    assert_edit_refused("k = 2", "", &["`k` is missing"]);
    assert_edit_refused(SWEEP, &format!("{SWEEP}\ndata.delta = [2]"), &["swept twice"]);
    let sandbox = Sandbox::new();
    sandbox.refuses(&["run", "absent.toml"], &["absent.toml"]);
    sandbox.write("e.toml", SOUND);
    for (set, part) in [
        ("trials", "KEY=VALUE"),
        ("data.dd=3", "unknown key"),
        ("projection.sprase.scale=jl", "`sparse`"),
        ("data.delta=far", "a number"),
        ("k.x=1", "no such key"),
    ] {
        sandbox.refuses(&["run", "e.toml", "--set", set], &[&format!("--set {set}"), part]);
    }
    sandbox.refuses(&["run", "e.toml", "--threads", "0"], &["--threads"]);
}

#[test]
fn a_run_that_cannot_go_on_says_where_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", SOUND.replace("kind = \"sparse\"\nscale = \"raw\"", "kind = 'sgd-pca'\nstep = 300"));
    sandbox.refuses(
        &["run", "e.toml", "--threads", "1"],
        &["trial 1 (at data.delta = 0)", "\"sgd-pca\"", "diverged", "step = 300"],
    );
    sandbox.write("e.toml", SOUND);
    sandbox.refuses(&["run", "e.toml", "--set", "data.delta=1e200"], &["64-bit floats"]);
    assert!(!sandbox.path("results").exists());
}

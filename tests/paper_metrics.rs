//! The `paper_…` metrics: their values, worked out by hand, and the problems that they refuse.

use crate::support::{Sandbox, assert_close};

const GENERAL: [&str; 3] = ["paper_theorem_1", "paper_equation_5", "paper_equation_5_mended"];

/// Each form that needs the paper's design, with labels of a size that it accepts.
const SPECIAL: [(&str, f64); 2] = [("paper_appendix_9", 0.1), ("paper_equation_8", 10.0)];

fn experiment(metric: &str, k: usize, tables: &str) -> String {
    format!("k = {k}\nmetrics = [\"kl\", \"{metric}\"]\n[[projection]]\nkind = \"pca\"\n{tables}")
}

fn inline(train: &str, labels: &str, test: &str) -> String {
    format!("[data]\nkind = \"inline\"\nx_train = {train}\ny_train = {labels}\nx_test = {test}\n")
}

fn identity(label: f64, more: &str) -> String {
    format!("[data]\nkind = \"identity-delta\"\nd = 4\nweights_sd = 0\nweights_mean = {label}\n{more}\n")
}

fn value(metric: &str, k: usize, tables: &str) -> f64 {
    Sandbox::new().run(&experiment(metric, k, tables), &[]).one("paper", metric).mean()
}

#[track_caller]
fn assert_refused(metric: &str, tables: &str, assumption: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("broken.toml", experiment(metric, 1, tables));
    sandbox.refuses(&["run", "broken.toml", "--out", "out"], &[metric, assumption]);
    assert!(!sandbox.path("out/results.csv").exists());
}

#[test]
fn the_general_forms_match_values_worked_by_hand() {
    // Along (0.6, 0.8) and (−0.8, 0.6): r = (3, 2), r* = (1, 5) and Q = (7, 4), so 1 + r² + r*² = (11, 30).
    let data = inline("[[-1.6, 1.2], [0, 0], [1.8, 2.4]]", "[4, 9, 7]", "[[0.6, 0.8], [-4, 3]]");
    let dropped = [1.1_f64.ln() - 1.0 / 11.0, 6_f64.ln() - 25.0 / 30.0];
    let all = dropped[0] + dropped[1];
    let theorem = dropped[1] + 16.0 * 4.0 * 25.0 / (30.0 * 5.0);
    assert_close("theorem 1", value("paper_theorem_1", 1, &data), theorem / 2.0, 1e-12);
    for k in [1, 2] {
        let printed = all - k as f64 * (1.0 / 11.0 + 625.0 / 30.0) / (1.0 + 13.0 + 2.0 * 26.0);
        let mended = all + k as f64 * ((10.0 / 11.0 + 125.0 / 30.0) / 14.0 - (40.0_f64 / 14.0).ln());
        assert_close("printed", value("paper_equation_5", k, &data), printed / 2.0, 1e-12);
        assert_close("mended", value("paper_equation_5_mended", k, &data), mended / 2.0, 1e-12);
    }
}

#[test]
fn the_forms_for_the_papers_design_match_values_worked_by_hand() {
    // With d = 4 and δ = 2, 1 + 3d + 4δ + δ² = 25.
    let bracket = (2.0_f64 / 3.0).ln() + 1.0 / 3.0 + 3.0 / (12.0 * 25.0) + 81.0 / (4.0 * 25.0 * 11.0);
    assert_close("appendix 9", value("paper_appendix_9", 3, &identity(0.1, "delta = 2")), 1.5 * bracket, 1e-12);
    let data = inline("[[1, 0, 0], [0, 1, 0], [0, 0, 1]]", "[12, -6, 50]", "[[1, 0, 0], [0, 1, 0], [0, 0, 9]]");
    assert_close("equation 8", value("paper_equation_8", 2, &data), -15.0, 1e-12);
}

#[test]
fn every_form_refuses_what_the_paper_does_not_cover() {
    for (metric, label) in GENERAL.map(|metric| (metric, 1.0)).into_iter().chain(SPECIAL) {
        assert_refused(metric, &identity(label, "[model]\nnoise_sd = 2"), "σ = λ = 1");
        assert_refused(metric, &identity(label, "[model]\nprior_sd = 2"), "σ = λ = 1");
        assert_refused(metric, &identity(label, "[model]\nmean = \"full\""), "model.mean");
        assert_refused(metric, &inline("[[1, 0]]", "[1]", "[[1, 0]]"), "d ≤ n");
        assert_refused(metric, &inline("[[2, 0], [0, 1]]", "[1, 1]", "[[1, 1]]"), "right singular vectors");
    }
}

#[test]
fn the_forms_for_the_papers_design_refuse_any_other() {
    for (metric, label) in SPECIAL {
        let labels = format!("[{label}, {label}]");
        assert_refused(metric, &inline("[[2, 0], [0, 1]]", &labels, "[[1, 0], [0, 1]]"), "X = I");
        assert_refused(metric, &inline("[[1, 0], [0, 1]]", &labels, "[[2, 0], [0, 3]]"), "stretches one axis");
        assert_refused(metric, &identity(label, "delta = -0.5"), "δ ≥ 0");
        assert_refused(metric, &identity(label, "delta = 1\naxis = 1"), "outside PCA's subspace");
    }
    assert_refused("paper_appendix_9", &identity(10.0, ""), "small labels");
    assert_refused("paper_equation_8", &identity(0.1, ""), "large labels");
}

#[test]
fn one_broken_sweep_point_refuses_the_run() {
    assert_refused("paper_theorem_1", &identity(1.0, "[sweep]\n\"model.prior_sd\" = [1, 3]"), "model.prior_sd = 3");
}

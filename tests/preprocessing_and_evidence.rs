//! Faults that other regression and PCA libraries have shipped, against closed forms and the dense formulas.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde_json::Value;

use crate::support::{Output, Rows, Sandbox, assert_close, assert_mentions};

type Matrix = Vec<Vec<f64>>;

#[derive(Clone)]
struct Table {
    inputs: Matrix,
    labels: Vec<f64>,
}

impl Table {
    /// Correlated features around `centre`, on a grid of 1/256, so that adding 1e9 rounds nothing.
    fn draw(seed: u64, n: usize, d: usize, centre: f64) -> Table {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut normal = || (256.0 * random.sample::<f64, _>(StandardNormal)).round() / 256.0;
        let mut row = || {
            let shared = normal();
            let inputs: Vec<f64> = (0..d).map(|j| centre + shared * (j % 3) as f64 + normal()).collect();
            let label = 7.0 + inputs[0] - 2.0 * inputs[1] + inputs[2] + 0.5 * normal();
            (inputs, label)
        };
        let (inputs, labels) = (0..n).map(|_| row()).unzip();
        Table { inputs, labels }
    }

    fn with_column(&self, column: usize, change: impl Fn(f64) -> f64) -> Table {
        let mut table = self.clone();
        table.inputs.iter_mut().for_each(|row| row[column] = change(row[column]));
        table
    }

    fn with_labels(&self, labels: impl IntoIterator<Item = f64>) -> Table {
        Table { inputs: self.inputs.clone(), labels: labels.into_iter().collect() }
    }

    fn csv(&self) -> String {
        let mut text: String = (1..=self.inputs[0].len()).map(|j| format!("x{j},")).chain(["y\n".into()]).collect();
        for (row, label) in self.inputs.iter().zip(&self.labels) {
            text.extend(row.iter().map(|value| format!("{value:?},")).chain([format!("{label:?}\n")]));
        }
        text
    }

    /// Centred and scaled by the statistics of `train`.
    fn standardised(&self, train: &Table) -> Table {
        let mut table = self.with_labels(self.labels.iter().map(|label| label - mean(&train.labels)));
        for j in 0..self.inputs[0].len() {
            let column: Vec<f64> = train.inputs.iter().map(|row| row[j]).collect();
            let is_constant = column.iter().all(|&value| value == column[0]);
            let (centre, sd) = if is_constant { (column[0], 1.0) } else { (mean(&column), sd(&column)) };
            table = table.with_column(j, |value| (value - centre) / sd);
        }
        table
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn sd(values: &[f64]) -> f64 {
    let centre = mean(values);
    mean(&Vec::from_iter(values.iter().map(|value| (value - centre).powi(2)))).sqrt()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The full model through the n×n covariance of the training labels, σ²I + λ²XXᵀ = LLᵀ.
struct Dense {
    train: Table,
    factor: Matrix,
    noise_sd: f64,
    prior_sd: f64,
}

impl Dense {
    fn new(train: &Table, noise_sd: f64, prior_sd: f64) -> Dense {
        let mut dense = Dense { train: train.clone(), factor: Vec::new(), noise_sd, prior_sd };
        for row in &train.inputs {
            let (mut line, variance) = dense.condition(row);
            line.push(variance.sqrt());
            dense.factor.push(line);
        }
        dense
    }

    /// L⁻¹ times `values`.
    fn whiten(&self, values: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let mut solved = Vec::new();
        for (line, value) in self.factor.iter().zip(values) {
            solved.push((value - dot(line, &solved)) / line[solved.len()]);
        }
        solved
    }

    /// A row's whitened covariance with the training labels, and the variance that they leave.
    fn condition(&self, row: &[f64]) -> (Vec<f64>, f64) {
        let prior = self.prior_sd.powi(2);
        let line = self.whiten(self.train.inputs.iter().map(|other| prior * dot(row, other)));
        let variance = self.noise_sd.powi(2) + prior * dot(row, row) - dot(&line, &line);
        (line, variance)
    }

    /// The predictive mean and sd.
    fn predict(&self, row: &[f64]) -> (f64, f64) {
        let (line, variance) = self.condition(row);
        (dot(&line, &self.whiten(self.train.labels.clone())), variance.sqrt())
    }

    /// Up to a constant, for centred data: the direction of all ones, whose sd is σ, is no observation.
    fn log_evidence(&self) -> f64 {
        let labels = self.whiten(self.train.labels.clone());
        let log_root_det: f64 = self.factor.iter().map(|line| line.last().unwrap().ln()).sum();
        self.noise_sd.ln() - log_root_det - 0.5 * dot(&labels, &labels)
    }
}

struct Compared {
    sandbox: Sandbox,
    output: Output,
    rows: Rows,
    noise_sd: f64,
    prior_sd: f64,
}

const COMPARE: [&str; 10] =
    ["compare", "train.csv", "--test=test.csv", "--target", "y", "--k", "2", "--trials=1", "--out", "out"];

fn holding(train: &Table, test: &Table) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", train.csv());
    sandbox.write("test.csv", test.csv());
    sandbox
}

fn compare(train: &Table, test: &Table, more: &[&str]) -> Compared {
    let sandbox = holding(train, test);
    let output = sandbox.succeeds(&[&COMPARE, more].concat());
    let run: Value = serde_json::from_str(&sandbox.read("out/run.json")).unwrap();
    let [noise_sd, prior_sd] = ["noise_sd", "prior_sd"].map(|key| run[key].as_f64().unwrap());
    Compared { rows: sandbox.rows("out/results.csv"), sandbox, output, noise_sd, prior_sd }
}

impl Compared {
    #[track_caller]
    fn assert_equals(&self, other: &Compared) {
        assert_close("noise_sd", self.noise_sd, other.noise_sd, 1e-9);
        assert_close("prior_sd", self.prior_sd, other.prior_sd, 1e-9);
        assert_eq!(self.rows.0.len(), other.rows.0.len());
        for (got, expected) in self.rows.0.iter().zip(&other.rows.0) {
            assert_close(&format!("{expected:?}"), got.mean(), expected.mean(), 1e-8);
        }
    }

    /// The full model's scores, with test rows that are standardised by the training statistics.
    #[track_caller]
    fn assert_scores_are_dense(&self, train: &Table, test: &Table) {
        let (dense, test) =
            (Dense::new(&train.standardised(train), self.noise_sd, self.prior_sd), test.standardised(train));
        let (mut squares, mut losses) = (Vec::new(), Vec::new());
        for (row, label) in test.inputs.iter().zip(&test.labels) {
            let (mean, sd) = dense.predict(row);
            squares.push((label - mean).powi(2));
            losses.push(0.5 * (((label - mean) / sd).powi(2) + std::f64::consts::TAU.ln()) + sd.ln());
        }
        assert_close("rmse", self.rows.one("full", "rmse").mean(), mean(&squares).sqrt(), 1e-8);
        assert_close("nll", self.rows.one("full", "nll").mean(), mean(&losses), 1e-8);
    }

    #[track_caller]
    fn assert_warning_is_recorded(&self, parts: &[&str], flag: &str, key: &str) {
        let [stored, page] = ["out/run.json", "out/report.html"].map(|file| self.sandbox.read(file));
        for (record, setting) in [(&self.output.stderr, flag), (&stored, key), (&page, flag)] {
            assert_mentions(record, &[parts, &[setting]].concat());
        }
    }
}

/// Training rows, and test rows that lie well away from them.
fn shifted() -> (Table, Table) {
    (Table::draw(1, 40, 5, 0.0), Table::draw(2, 13, 5, 3.0))
}

#[test]
fn a_features_offset_and_units_change_no_standardised_result() {
    let (train, test) = shifted();
    let plain = compare(&train, &test, &[]);
    for (offset, unit) in [(1e9, 1.0), (0.0, 1e-12), (0.0, 1e12), (0.0, 1e-200), (0.0, 1e200)] {
        let change = |table: &Table| table.with_column(1, |value| offset + unit * value);
        compare(&change(&train), &change(&test), &[]).assert_equals(&plain);
    }
}

#[test]
fn a_direction_that_training_never_saw_keeps_its_prior_variance() {
    // With d on both sides of n + m, where the computation changes.
    for d in [9, 30] {
        let train = Table::draw(3, 6, d, 0.0).with_column(4, |_| 0.0);
        let mut test = Table::draw(4, 5, d, 1.0);
        test.inputs[0] = (0..d).map(|j| if j == 4 { 2.0 } else { 0.0 }).collect();
        let (sandbox, dense) = (holding(&train, &test), Dense::new(&train, 0.5, 3.0));
        let flags = format!(
            "fit train.csv --target y --projection pca --k {d} --preprocess none \
             --noise-sd 0.5 --prior-sd 3 --variance subspace --no-calibrate --out m.npz"
        );
        sandbox.succeeds(&Vec::from_iter(flags.split(' ')));
        sandbox.write("predicted.csv", sandbox.succeeds(&["predict", "m.npz", "test.csv"]).stdout);
        let predicted = sandbox.rows("predicted.csv").0;
        assert_eq!(predicted.len(), 5);
        assert_close("√(σ² + λ²x²)", predicted[0].number("sd"), f64::hypot(0.5, 3.0 * 2.0), 1e-10);
        for (got, row) in predicted.iter().zip(&test.inputs) {
            assert_close("mean", got.mean(), dense.predict(row).0, 1e-9);
            assert_close("sd", got.number("sd"), dense.predict(row).1, 1e-9);
        }
        compare(&train, &test, &[]).assert_scores_are_dense(&train, &test);
    }
}

#[test]
fn a_constant_column_is_not_blown_up() {
    let (train, test) = shifted();
    assert!(sd(&[0.1; 40]) > 0.0, "the plain sd of this column must round to above 0");
    let (train, test) = (train.with_column(3, |_| 0.1), test.with_column(3, |_| 0.6));
    let compared = compare(&train, &test, &[]);
    compared.assert_scores_are_dense(&train, &test);
    assert_mentions(&compared.output.stderr, &["constant", "\"x4\""]);
}

#[test]
fn constant_labels_are_refused_or_predicted_but_give_no_nan() {
    let (train, test) = shifted();
    let (train, test) = (train.with_labels([0.1; 40]), test.with_labels([2.1; 13]));
    let sandbox = holding(&train, &test);
    sandbox.refuses(&COMPARE, &["labels are constant", "--noise-sd", "--prior-sd"]);

    sandbox.succeeds(&[&COMPARE[..], &["--noise-sd", "1", "--prior-sd", "1"]].concat());
    let rows = sandbox.rows("out/results.csv");
    assert!(rows.means().iter().all(|mean| mean.is_finite()), "{rows:?}");
    for projection in ["full", "pca", "pls", "gaussian", "optimal", "optimal-train"] {
        assert_close(projection, rows.one(projection, "rmse").mean(), 2.0, 1e-12);
    }
}

#[test]
fn labels_that_are_an_exact_sum_warn_and_take_a_hundredth_of_their_rms() {
    let (train, test) = shifted();
    let train = train.with_labels(train.inputs.iter().map(|row| row[0] + row[3]));
    let compared = compare(&train, &test, &[]);
    compared.assert_warning_is_recorded(&["no finite maximum", "noise_sd → 0"], "--noise-sd", "model.noise_sd");
    assert_close("noise_sd", compared.noise_sd, sd(&train.labels) / 100.0, 1e-10);

    let settled = compare(&train, &test, &["--noise-sd", "0.5"]);
    assert_eq!(settled.noise_sd, 0.5);
    assert!(!settled.output.stderr.contains("no finite maximum"), "{}", settled.output.stderr);

    let fit = ["fit", "train.csv", "--target", "y", "--projection", "pca", "--k", "2", "--out", "m.npz"];
    assert_mentions(&compared.sandbox.succeeds(&fit).stderr, &["no finite maximum", "--noise-sd"]);
}

#[test]
fn labels_that_no_feature_explains_warn_and_take_the_noise_over_the_inputs_norm() {
    // Orthogonal columns of ±1, so ‖X‖₂ = √16, and labels that are orthogonal to them all.
    let sign = |i: usize, bit: usize| if (i >> bit) & 1 == 1 { 1.0 } else { -1.0 };
    let inputs = (0..16).map(|i| (0..3).map(|bit| sign(i, bit)).collect()).collect();
    let train = Table { inputs, labels: (0..16).map(|i| sign(i, 3)).collect() };
    let compared = compare(&train, &Table::draw(5, 7, 3, 0.0), &[]);
    compared.assert_warning_is_recorded(&["no finite maximum", "prior_sd → 0"], "--prior-sd", "model.prior_sd");
    assert_close("prior_sd", compared.prior_sd, compared.noise_sd / 4.0, 1e-10);
}

#[test]
fn test_rows_are_centred_on_the_training_mean() {
    let (train, test) = shifted();
    compare(&train, &test, &[]).assert_scores_are_dense(&train, &test);
}

#[test]
fn the_sds_maximise_the_evidence_of_the_training_rows_alone() {
    let (train, test) = shifted();
    let Compared { noise_sd, prior_sd, .. } = compare(&train, &test, &[]);
    let at = |noise: f64, prior: f64| {
        Dense::new(&train.standardised(&train), noise * noise_sd, prior * prior_sd).log_evidence()
    };
    for step in [1.0 - 1e-4, 1.0 + 1e-4] {
        assert!(at(step, 1.0) < at(1.0, 1.0) && at(1.0, step) < at(1.0, 1.0), "a step of {step} is better");
    }
}

#[test]
fn test_labels_change_only_the_held_out_scores() {
    let (train, test) = shifted();
    let wild = test.with_labels(test.labels.iter().map(|label| 1e3 * label));
    let (plain, wild) = (compare(&train, &test, &[]).rows, compare(&train, &wild, &[]).rows);
    for metric in ["kl", "kl_floor", "kl_pointwise"] {
        assert_eq!(plain.at("metric", metric).0.len(), 7);
        assert_eq!(plain.at("metric", metric), wild.at("metric", metric));
    }
    assert_ne!(plain.one("pls", "rmse"), wild.one("pls", "rmse"));
}

#[test]
fn held_out_rows_of_the_same_file_leave_no_trace_in_the_model() {
    let (train, test) = shifted();
    let sandbox = holding(&train, &test);
    // A gap in a training row, so that the mean which fills it could leak too.
    let training = train.csv() + ",1,2,3,4,5\n";
    sandbox.write("train.csv", &training);
    sandbox.write("both.csv", training + test.csv().split_once('\n').unwrap().1);
    let fit = |data: &[&str]| {
        let flags = ["fit", "--target", "y", "--projection", "pls", "--k", "2", "--missing", "mean", "--out", "m.npz"];
        sandbox.succeeds(&[&flags, data].concat());
        std::fs::read(sandbox.path("m.npz")).unwrap()
    };
    let alone = fit(&["train.csv"]);
    assert!(fit(&["both.csv", "--split", "42.."]) == alone);
    assert!(fit(&["train.csv", "--test", "test.csv"]) == alone);
    assert!(fit(&["both.csv"]) != alone);
}

/// The basis in a model file, whose arrays are stored without compression.
fn saved_basis(model: &[u8], count: usize) -> Vec<f64> {
    let after = |bytes: &[u8], mark: &[u8]| bytes.windows(mark.len()).position(|at| at == mark).unwrap() + mark.len();
    let entry = &model[after(model, b"basis.npy")..];
    let array = &entry[after(entry, b"'shape'")..];
    array[after(array, b"\n")..].as_chunks().0[..count].iter().map(|&bytes| f64::from_le_bytes(bytes)).collect()
}

#[test]
fn no_components_sign_depends_on_the_order_of_the_rows() {
    for (n, d) in [(40, 5), (8, 20)] {
        let train = Table::draw(6, n, d, 0.0);
        let reorder = |stride: usize| {
            let pick = |i: usize| (i * stride + 3) % n;
            let (inputs, labels) = (0..n).map(|i| (train.inputs[pick(i)].clone(), train.labels[pick(i)])).unzip();
            Table { inputs, labels }
        };
        for projection in ["pca", "pls", "optimal", "optimal-train"] {
            let basis = |table: &Table| {
                let sandbox = holding(table, table);
                let flags = ["fit", "train.csv", "--target", "y", "--k", "3", "--out", "m.npz", "--projection"];
                sandbox.succeeds(&[&flags[..], &[projection]].concat());
                saved_basis(&std::fs::read(sandbox.path("m.npz")).unwrap(), 3 * d)
            };
            let first = basis(&train);
            assert_close("three unit columns", dot(&first, &first), 3.0, 1e-12);
            for stride in [1, 3, 7, n - 1] {
                for (got, expected) in basis(&reorder(stride)).into_iter().zip(&first) {
                    assert_close(projection, got, *expected, 1e-9);
                }
            }
        }
    }
}

#[test]
fn an_infinite_value_is_refused_with_its_place() {
    let (train, test) = shifted();
    for (file, table) in [("train.csv", &train), ("test.csv", &test)] {
        let line = format!("line {}", table.labels.len() + 2);
        for (row, column) in [("1,inf,3,4,5,6", "\"x2\""), ("1,2,1e999,4,5,6", "\"x3\""), ("1,2,3,4,5,-Inf", "\"y\"")] {
            let sandbox = holding(&train, &test);
            sandbox.write(file, table.csv() + row + "\n");
            sandbox.refuses(&COMPARE, &[file, &line, column, "infinite"]);
        }
    }
}

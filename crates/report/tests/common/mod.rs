//! Made-up results.

use subspan_results::{Axis, Figure, Metric, Outline, ProjectionInfo, Results, Row, Saw, Timings, Value};

pub fn axis(key: &str, values: impl IntoIterator<Item = f64>) -> Axis {
    Axis::new(key, values.into_iter().map(Value::Number).collect())
}

/// Four groups of 25 trials.
pub fn outline(axes: Vec<Axis>, ks: &[usize], kinds: &[&str], metrics: &[Metric]) -> Outline {
    let projection = |&kind: &&str| ProjectionInfo {
        label: kind.into(),
        legend: kind.into(),
        kind: kind.into(),
        largest_k: None,
        style: Default::default(),
        saw: Saw {
            train_inputs: kind != "gaussian",
            labels: kind == "pls",
            test_inputs: false,
            random: kind == "gaussian",
            ..Saw::default()
        },
    };
    Outline {
        title: "Made up".into(),
        seed: 1,
        trials: 100,
        axes,
        ks: ks.into(),
        projections: kinds.iter().map(projection).collect(),
        metrics: metrics.into(),
        others: Vec::new(),
        baseline: None,
        keeps_trials: false,
        has_math: false,
        group_trials: vec![25; 4],
    }
}

/// Results whose mean and se are `value(swept values, k, projection, metric)`. A word counts as its index.
///
/// The groups lie at ±√3 se, which gives that se. Their noise is common to all rows, so it cancels in differences.
pub fn results(outline: Outline, value: impl Fn(&[f64], usize, usize, Metric) -> (f64, f64)) -> Results {
    let mut rows = Vec::new();
    for point in 0..outline.points() {
        let indices = outline.axes.iter().zip(outline.coordinates(point));
        let at: Vec<f64> =
            indices.map(|(axis, index)| axis.values[index].as_number().unwrap_or(index as f64)).collect();
        let mut push = |k: usize, index: usize, label: &str, wanted: fn(Metric) -> bool| {
            for &metric in outline.metrics.iter().filter(|&&metric| wanted(metric)) {
                let (mean, se) = value(&at, k, index, metric);
                let groups = [1.0, -1.0, 1.0, -1.0].map(|sign| mean + sign * 3f64.sqrt() * se).into();
                rows.push(Row {
                    point,
                    k,
                    projection: label.into(),
                    metric,
                    mean,
                    se: Some(se),
                    groups,
                    trials: Vec::new(),
                });
            }
        };
        for &k in &outline.ks {
            for (index, projection) in outline.projections.iter().enumerate() {
                push(k, index, &projection.label, |metric| !metric.is_paper());
            }
            push(k, 0, "paper", Metric::is_paper);
        }
        push(100, 0, "full", Metric::is_held_out);
    }
    Results {
        outline,
        rows,
        experiment: "seed = 1\n".into(),
        program_version: "0.1.0".into(),
        plugins: Vec::new(),
        inputs: Vec::new(),
        fits: Vec::new(),
        warnings: Vec::new(),
        failures: Vec::new(),
        verdict: None,
        timings: Timings::default(),
    }
}

/// A figure from TOML whose lines are joined by `; `.
pub fn figure(name: &str, keys: &str) -> Figure {
    toml::from_str(&format!("name = '{name}'\n{}", keys.replace("; ", "\n"))).unwrap()
}

/// The same cases on every run.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

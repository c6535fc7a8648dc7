//! Made-up results.

use subspan_results::{Axis, Metric, Outline, ProjectionInfo, Saw, Value};

pub fn axis(key: &str, values: &[f64]) -> Axis {
    Axis::new(key, values.iter().copied().map(Value::Number).collect())
}

pub fn words(key: &str, values: &[&str]) -> Axis {
    Axis::new(key, values.iter().map(|&word| Value::Word(word.into())).collect())
}

pub fn outline(axes: Vec<Axis>, ks: &[usize], labels: &[&str], metrics: &[Metric]) -> Outline {
    let projection = |&label: &&str| ProjectionInfo {
        label: label.into(),
        legend: label.into(),
        kind: label.into(),
        largest_k: None,
        style: Default::default(),
        saw: Saw::default(),
    };
    Outline {
        title: String::new(),
        seed: u64::MAX,
        trials: 5,
        axes,
        ks: ks.into(),
        projections: labels.iter().map(projection).collect(),
        metrics: metrics.into(),
        others: Vec::new(),
        baseline: None,
        keeps_trials: false,
        has_math: false,
        group_trials: vec![3, 2],
    }
}

/// The same cases on every run.
pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases: 64, rng_seed, failure_persistence: None, ..Default::default() }
}

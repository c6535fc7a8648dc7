//! A comparison of tables in memory, and its verdict.

use subspan_engine::{Experiment, MemoryTable, Planner, Values};
use subspan_message::{Notices, Voice};
use subspan_results::Metric;

use crate::support::*;

/// The labels follow the last of three features alone.
fn on_tables(more: &str) -> Experiment {
    let keys = "projection = [{ kind = 'first' }, { kind = 'last' }]\n[data]\nkind = 'files'\ntrain = 'x'\ntrain_labels = 'y'\n";
    let (mut experiment, x) =
        (experiment(&format!("{keys}{more}")), |i: usize, j: usize| ((i * i + 1) as f64 * (j + 2) as f64).sin());
    experiment.root.tables.insert("x".into(), MemoryTable::new(500, 3, x));
    experiment.root.tables.insert("y".into(), MemoryTable::new(500, 1, |i, _| 3.0 * x(i, 2) + 0.3 * x(i, 7)));
    experiment
}

#[test]
fn the_verdict_ranks_and_suggests_as_values() {
    let (registry, mut notices) = (registry(), Notices::default());
    let mut planner = Planner::new(&registry);
    let completed = planner.complete_comparison(on_tables(""), &mut notices).unwrap();
    let plan = planner.plan(&completed).unwrap();
    let results = run(&plan, 2);
    let found = results.verdict.clone().unwrap();
    assert_eq!((found.train_rows, found.test_rows, found.features, found.rival), (400, 100, 3, None));
    assert_eq!((found.rankings[0].k, &found.rankings[0].labels[..]), (1, &["last", "first"].map(String::from)[..]));
    let suggested = Vec::from_iter(found.suggestions.iter().map(|at| (at.label.as_str(), at.k)));
    assert_eq!(suggested, [("last", Some(1)), ("first", Some(3))]);
    assert!(plan.input_paths().is_empty());
    assert!(notices.iter().any(|notice| notice.text.worded(Voice::Flags).contains("with --test or --split")));
}

#[test]
fn only_what_is_unset_is_filled_in() {
    let registry = registry();
    let complete =
        |experiment| Planner::new(&registry).complete_comparison(experiment, &mut Notices::default()).unwrap();
    let usual = complete(on_tables(""));
    assert_eq!(
        (usual.k.unwrap().sizes().unwrap(), usual.trials, usual.figure.unwrap().len()),
        (vec![1, 2, 3], Some(1), 4)
    );
    assert!(usual.metrics.unwrap().contains(&Metric::Rmse));

    let mut given = on_tables("[sweep]\n'data.test_rows' = ['1..9', '10..']");
    (given.k, given.trials, given.metrics) = (Some(Values::of_sizes([2])), Some(4), Some(vec![Metric::Kl]));
    let given = complete(given);
    assert!(!given.data.options.contains_key("split") && given.figure.is_none());
    let plan = Planner::new(&registry).plan(&given).unwrap();
    assert_eq!(
        (&plan.outline().ks[..], plan.outline().trials, &plan.outline().metrics[..]),
        (&[2][..], 4, &[Metric::Kl][..])
    );
    assert_eq!(run(&plan, 1).verdict, None);
}

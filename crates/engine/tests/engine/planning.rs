//! A typed experiment goes in, and results or an error that names its key come out.

use subspan_engine::{DataSpec, Experiment, Planner, ProjectionSpec, Range, Values};
use subspan_message::ErrorKind;
use subspan_projection::host::Alias;
use subspan_results::Metric;

use crate::support::*;

#[test]
fn an_experiment_built_in_code_gives_the_closed_form() {
    let mut registry = registry();
    registry.projections.add_alias(Alias { name: "head".into(), kind: "first".into(), options: Default::default() });
    let data = DataSpec { kind: "identity-delta".into(), options: toml::toml! { d = 6 } };
    let mut experiment = Experiment::new(data, vec![ProjectionSpec::named("head", &registry).unwrap()]);
    experiment.k = Some(Values::of_sizes([2, 5]));
    experiment
        .sweep
        .insert("data.delta".into(), Values::Range(Range { from: 0.0, to: 2.0, steps: Some(3), log: false }));
    let results = run(&Planner::new(&registry).plan(&experiment).unwrap(), 1);
    assert_eq!(results.program_version, "7.7");
    // With X = I and σ = λ = 1, an axis whose test input is s has the variance s²/2 beyond the noise.
    let cost = |s: f64| 0.5 * ((s * s / 2.0).ln_1p() - s * s / (2.0 + s * s));
    for (point, delta) in [0.0, 1.0, 2.0].into_iter().enumerate() {
        for k in [2, 5] {
            let expected = cost(1.0 + delta) + (5 - k) as f64 * cost(1.0);
            assert_close(results.find(point, k, "head", Metric::KlCov).unwrap().mean, expected);
        }
    }
}

#[test]
fn an_error_holds_its_key_and_the_swept_value_as_data() {
    let sound = "projection = [{ kind = 'first' }, { kind = 'last' }]\ndata = { kind = 'identity-delta', d = 4 }\n";
    for (more, key, value) in [
        ("k = 5", "k", None),
        ("k = 1\ntrials = 0", "trials", None),
        ("k = 1\nmodel.noise_sd = -1", "model.noise_sd", None),
        ("k = 1\nsweep.'data.axis' = [1, 9]", "sweep.data.axis", Some("9")),
        ("k = 1\nbaseline = 'frist'", "baseline", None),
        (
            "k = [1, 2]\nfigure = [{ name = 'f', x = 'k', panel = [{ y = 'kl' }, { y = 'rmse' }] }]",
            "figure.0.panel.1.y",
            None,
        ),
        ("k = [1, 2]\nfigure = [{ name = 'f', x = 'k', y = 'rmse', panel = [{}] }]", "figure.0.y", None),
    ] {
        let error = plan(&format!("{sound}{more}")).err().unwrap();
        let place = error.place();
        assert_eq!(
            (error.kind(), place.key.as_deref(), place.value.as_deref()),
            (ErrorKind::Setting, Some(key), value)
        );
    }
}

#[test]
fn the_written_out_experiment_is_the_same_job() {
    let first = plan("k = { from = 1, to = 3 }\ntrials = 3\nbaseline = 'first'\nprojection = [{ kind = 'first' }, { kind = 'signs' }]\ndata.kind = 'shifted'\nsweep.'model.mean' = ['full', 'projected']").unwrap();
    let again = plan(&first.job().experiment).unwrap();
    assert_eq!(again.job().fingerprint, first.job().fingerprint);
    assert_eq!(run(&again, 1).rows, run(&first, 1).rows);
}

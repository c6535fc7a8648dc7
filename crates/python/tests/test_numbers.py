"""The numbers, against the reference cases, the dense formulas and the command line."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT, csv_rows, gaussian_kl, numbers, subspan_command, table, write

import subspan

CASES = json.loads((ROOT / "tests/reference/cases.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::subspan.SubspanWarning")


def test_every_reference_case_is_there():
    assert len(CASES) == 24


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_reference_case(case):
    sds = {"noise_sd": case["noise_sd"], "prior_sd": case["prior_sd"]}
    regression = subspan.Regression(case["x_train"], case["y_train"], **sds)
    comparison, basis = regression.at(case["x_test"]), np.array(case["basis"])
    got = vars(comparison.score(basis)) | {"kl_floor": comparison.floor(basis.shape[1])}
    for name, model in (("full", regression), ("projected", regression.fit(basis))):
        mean, sd = model.predict(case["x_test"], return_std=True)
        got |= {f"{name}_mean": mean, f"{name}_variance": sd**2}
    for name, expected in case["expected"].items():
        allowed = case["atol"] + case["rtol"] * np.abs(expected).max()
        assert_allclose(got[name], expected, rtol=0, atol=allowed, err_msg=name)


@pytest.mark.parametrize("n", [8, 60])
def test_any_gaussian_is_scored_by_the_dense_formula(n):
    X, y = table(n + 7)
    X = (X - 50) / X.std(0)
    train, test = X[:n], X[n:]
    posterior = np.linalg.inv(train.T @ train / 0.25 + np.eye(12) / 4)
    mean, covariance = test @ posterior @ train.T @ y[:n] / 0.25, test @ posterior @ test.T
    comparison = subspan.Regression(train, y[:n], noise_sd=0.5, prior_sd=2).at(test)
    ensemble = np.random.default_rng(1).multivariate_normal(mean, covariance, 4)
    own_mean, own, noise = ensemble.mean(0), np.cov(ensemble.T), 0.25 * np.eye(7)

    scores = comparison.score_gaussian(own_mean, own)
    assert scores.kl == pytest.approx(gaussian_kl(own_mean, own + noise, mean, covariance + noise), 1e-8)
    assert scores.kl_reverse == pytest.approx(gaussian_kl(mean, covariance + noise, own_mean, own + noise), 1e-8)
    assert scores.variance_kept == pytest.approx(own.trace() / covariance.trace(), 1e-8)
    rows = [(own_mean[[i]], (own + noise)[[i]][:, [i]], mean[[i]], (covariance + noise)[[i]][:, [i]]) for i in range(7)]
    marginal = comparison.score_gaussian(own_mean, own.diagonal())
    assert marginal.kl is None
    assert marginal.kl_pointwise == pytest.approx(np.mean([gaussian_kl(*row) for row in rows]), 1e-8)
    assert comparison.score_gaussian(*comparison.full_gaussian()).kl == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("covariance", "words"),
    [(np.eye(3), "3×3"), (np.triu(np.ones((4, 4))), "symmetric"), (-9 * np.eye(4), "negative|positive")],
)
def test_a_matrix_that_is_no_covariance_is_refused(covariance, words):
    X, y = table()
    with pytest.raises(subspan.InputError, match=words):
        subspan.Regression(X, y, noise_sd=1, prior_sd=1).at(X[:4]).score_gaussian(np.zeros(4), covariance)


@pytest.mark.parametrize(
    ("arguments", "flags"),
    [
        ({}, []),
        ({"cv": 4, "groups": "lot", "trials": 2}, ["--cv", 4, "--groups", "lot", "--trials", 2]),
        ({"mean": "full", "preprocess": "center"}, ["--set", "model.mean=full", "--preprocess", "center"]),
    ],
)
def test_compare_gives_the_command_lines_bytes(arguments, flags):
    file, dropped = ROOT / "examples/grain.csv", ["sample"] + ([] if "groups" in arguments else ["lot"])
    frame = pd.read_csv(file, float_precision="round_trip")
    subspan.compare(frame, "protein", drop=dropped, k=[2, 5], seed=7, **arguments).save("python")
    same = ["--target", "protein", "--drop", ",".join(dropped), "--k", "2,5", "--seed", 7]
    subspan_command("compare", file, *same, *flags, "--out", "command")
    assert numbers("python") == numbers("command")


def test_an_experiment_is_the_same_from_a_file_a_dict_and_the_command():
    text = """
    k = [2, 4]
    trials = 30
    data = { kind = "shifted", d = 8 }
    projection = [{ kind = "pca" }, { kind = "gaussian" }]
    sweep = { "model.noise_sd" = [0.5, 2] }
    """
    write("study.toml", text)
    keys = {"k": np.array([2, 4]), "trials": 30, "data": {"kind": "shifted", "d": 8}, "projection": ["pca", "gaussian"]}
    results = subspan.run(keys | {"sweep": {"model.noise_sd": (0.5, 2)}}, out="dict")
    subspan.run("study.toml", out="file")
    subspan_command("run", "study.toml", "--out", "command")
    assert numbers("dict") == numbers("file") == numbers("command")

    stored = pd.read_csv("command/results.csv", float_precision="round_trip")
    for own in (results, subspan.load_results("command"), pickle.loads(pickle.dumps(results))):
        pd.testing.assert_frame_equal(own.to_pandas(), stored, check_dtype=False, check_exact=True)
    row = stored.query("`model.noise_sd` == 2 and k == 4 and projection == 'gaussian' and metric == 'kl'")
    assert results.value("gaussian", "kl", k=4, where={"model.noise_sd": 2}) == row["mean"].item()
    with pytest.raises(subspan.InputError, match="picks 2 sweep points"):
        results.value("pca", "kl", k=2)


def test_a_model_of_either_front_opens_in_the_other():
    file, new = ROOT / "examples/grain.csv", ROOT / "examples/grain-new.csv"
    frame, rows = (pd.read_csv(path, float_precision="round_trip") for path in (file, new))
    model = subspan.fit(frame, "protein", drop="sample", groups="lot")
    model.save("python.npz")
    flags = ["--target", "protein", "--drop", "sample", "--groups", "lot"]
    subspan_command("fit", file, *flags, "--out", "command.npz")
    printed = csv_rows(subspan_command("predict", "python.npz", new).stdout)
    expected = [[float(row[name]) for row in printed] for name in ("mean", "sd")]
    for own in (model, subspan.load_model("command.npz"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(own.predict(rows, return_std=True), expected)


def test_what_the_first_release_stored_opens():
    stored = ROOT / "tests/fixtures/v1"
    assert len(subspan.load_results(stored / "results").to_pandas()) == len(pd.read_csv(stored / "results/results.csv"))
    file = stored / "model/model.npz"
    assert_array_equal(subspan.load_model(file).basis, np.load(file)["basis"])


def test_results_show_the_verdict_and_figures_and_keep_names_as_text():
    X, y = table()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = subspan.compare(X, y, k=[1, 2], projections=["pls", {"kind": "pca", "legend": "a<b>&"}])
    assert "Most faithful" in str(results)
    assert "a&lt;b&gt;&amp;" in results.figures()["kl"]
    assert results._repr_html_().count("<img") == len(results.figures())
    assert all(" --" not in str(warning.message) and warning.filename == __file__ for warning in caught)

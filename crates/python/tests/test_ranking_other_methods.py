"""Other methods, ranked beside the projections."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from networks import jacobians, mlp, softmax
from scipy.stats import norm
from support import gaussian_kl, numbers, subspan_command
from torch.utils.data import DataLoader, TensorDataset

import subspan
from subspan.torch import Network

RNG = np.random.default_rng(0)
INPUTS = RNG.normal(size=(55, 6)) @ (np.eye(6) + 0.4)
LABELS = 100 + INPUTS @ RNG.normal(size=6) * 0.1 + RNG.normal(size=55)
X, Y, X_TEST, Y_TEST = INPUTS[:40], LABELS[:40], INPUTS[40:], LABELS[40:]
NOISE, LAPLACE = 1.5, "Laplace, diagonal"


def exact_and_diagonal():
    """The mean at the test rows, with its covariance under the whole precision and under the diagonal of that."""
    rows, test = X - X.mean(0), X_TEST - X.mean(0)
    precision = rows.T @ rows / NOISE**2 + np.eye(6)
    mean = Y.mean() + test @ np.linalg.solve(precision, rows.T @ (Y - Y.mean())) / NOISE**2
    return mean, test @ np.linalg.inv(precision) @ test.T, test / np.diag(precision) @ test.T


def compared(against, *rows, **more):
    settings = {"k": [1, 3, 5], "projections": ["pca", "gaussian"], "noise_sd": NOISE, "prior_sd": 1} | more
    return subspan.compare(*(rows or (X, Y, X_TEST, Y_TEST)), against=against, preprocess="center", **settings)


def test_a_diagonal_laplace_has_the_dense_scores_and_is_ranked_and_drawn_beside_pca():
    mean, exact, diagonal = exact_and_diagonal()
    own, noise = mean + 0.05, NOISE**2 * np.eye(15)
    results = compared({LAPLACE: (own, diagonal), "Marginals": (own, np.diag(diagonal))})
    assert (results.projections, results.against) == (["pca", "gaussian"], [LAPLACE, "Marginals"])
    kl = gaussian_kl(own, diagonal + noise, mean, exact + noise)
    assert results.value(LAPLACE, "kl") == results.value(LAPLACE, "kl", k=3) == pytest.approx(kl, 1e-10)
    sd, full_sd = np.sqrt(np.diag(diagonal + noise)), np.sqrt(np.diag(exact + noise))
    expected = {
        "kl_pointwise": np.mean(np.log(full_sd / sd) + (sd**2 + 0.05**2) / (2 * full_sd**2) - 0.5),
        "rmse": np.sqrt(np.mean((Y_TEST - own) ** 2)),
        "nll": -norm.logpdf(Y_TEST, own, sd).mean(),
        "coverage": np.mean(np.abs(Y_TEST - own) < 1.96 * sd),
    }
    for label in results.against:
        assert {metric: results.value(label, metric) for metric in expected} == pytest.approx(expected, 1e-9)
        assert results.se(label, "nll") == 0
    for label, metric in [("Marginals", "kl"), (LAPLACE, "kl_floor")]:
        with pytest.raises(subspan.InputError, match="there is no"):
            results.value(label, metric)

    ranked = repr(results).split("At k = 1,")[1].split("\n\n")[0].splitlines()
    rank = 1 + sum(results.value(label, "kl", 1) < kl for label in results.projections)
    assert next(line for line in ranked if LAPLACE in line).split()[0] == f"{rank}†"
    assert "the floor does not bind it" in repr(results)
    figures = results.figures()
    assert f"and not {LAPLACE}" in figures["kl"] and "pca" in figures["kl"] and "Marginals" not in figures["kl"]
    assert "Marginals" in figures["kl_pointwise"]
    alone = compared(None).to_pandas()
    beside = results.to_pandas().dropna(subset="k").reset_index(drop=True)
    pd.testing.assert_frame_equal(beside, alone, check_dtype=False, check_exact=True)


def test_any_label_stays_text_in_a_stored_folder():
    (mean, exact, diagonal), label = exact_and_diagonal(), '=a, "b" <i>&\n%'
    results = compared({label: (mean, diagonal), "Exact": (mean, exact)}, k=2)
    assert results.value("Exact", "kl") == pytest.approx(0, abs=1e-12)
    results.save("out")
    for again in subspan.load_results("out"), pickle.loads(pickle.dumps(results)):
        assert again.value(label, "kl") == results.value(label, "kl") and repr(results).startswith(repr(again))
        again.save("again")
        assert numbers("again") == numbers("out")
    assert b'\n,"\'=a, ""b""' in numbers("out")
    page = Path("out/report.html").read_text()
    assert "&lt;i&gt;&amp;" in page and "<i>" not in page and "the floor does not bind it" in page
    assert r"Exact\dag{}" in subspan_command("table", "out").stdout
    compared({}).save("plain")
    versions = [json.loads(Path(folder, "run.json").read_text())["format_version"] for folder in ("plain", "out")]
    assert versions == [3, 3]


def test_what_cannot_be_ranked_is_refused_by_name():
    mean, exact, _ = exact_and_diagonal()
    for cause, against, rows, more in [
        ("must be a dict", [(mean, exact)], (), {}),
        ("must be a dict", {1: (mean, exact)}, (), {}),
        ("Mine.*give a pair", {"Mine": mean}, (), {}),
        ("Mine.*NaN", {"Mine": (mean * np.nan, exact)}, (), {}),
        ("Mine.*15 test rows", {"Mine": (mean[1:], exact[1:, 1:])}, (), {}),
        ("Mine.*negative variance", {"Mine": (mean, -exact)}, (), {}),
        ("Mine.*not symmetric", {"Mine": (mean, np.triu(exact))}, (), {}),
        ("pca.* is empty or taken", {"pca": (mean, exact)}, (), {}),
        ("full.* is empty or taken", {"full": (mean, exact)}, (), {}),
        ("fixed test rows", {"Mine": (mean, exact)}, (X, Y), {}),
        ("fixed test rows", {"Mine": (mean, exact)}, (X, Y), {"cv": 3}),
    ]:
        with pytest.raises(subspan.InputError, match=cause):
            compared(against, *rows, **more)


def test_a_networks_diagonal_laplace_and_its_own_posterior_are_ranked():
    torch.manual_seed(0)
    model, x, test = mlp().double(), torch.randn(20, 4).double(), torch.randn(5, 4).double()
    with torch.no_grad():
        y, y_test = model(x) + 0.5 * torch.randn(20, 3), model(test) + 0.2 * torch.randn(5, 3)
    network = Network(model, (x, y), "regression", noise_sd=0.5, prior_sd=1)
    (outputs, J), rows = jacobians(model, test), jacobians(model, x)[1].reshape(60, -1)
    J, precision, noise = J.reshape(15, -1), rows.T @ rows / 0.25 + np.eye(rows.shape[1]), 0.25 * np.eye(15)
    diagonal, exact = J / np.diag(precision) @ J.T, J @ np.linalg.inv(precision) @ J.T
    against = {LAPLACE: (outputs + 0.1, diagonal), "Mine": network.fit("pca", 4)}
    results = network.compare(test, y_test, k=[2, 4], projections="pca", against=against)
    kl = gaussian_kl(np.full(15, 0.1), diagonal + noise, np.zeros(15), exact + noise)
    assert results.value(LAPLACE, "kl") == pytest.approx(kl, 1e-9)
    assert results.value(LAPLACE, "variance_kept") == pytest.approx(np.trace(diagonal) / np.trace(exact), 1e-9)
    nll = -norm.logpdf(y_test.numpy().ravel(), outputs.ravel() + 0.1, np.sqrt(np.diag(diagonal + noise))).mean()
    assert results.value(LAPLACE, "nll") == pytest.approx(nll, 1e-9)
    assert LAPLACE in results.figures()["variance_kept"]

    shuffled = DataLoader(TensorDataset(test, y_test), batch_size=2, shuffle=True)
    again = network.compare(iter(shuffled), k=4, projections="pca", against={"Mine": against["Mine"]})
    for metric in "kl", "kl_pointwise", "variance_kept", "nll":
        assert again.value("Mine", metric) == pytest.approx(results.value("pca", metric, 4), 1e-8)


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_classifiers_other_method_is_scored_at_its_own_logits(outputs):
    torch.manual_seed(0)
    model, x, labels = torch.nn.Linear(4, outputs).double(), torch.randn(30, 4).double(), np.arange(30) % 2
    logits = RNG.normal(size=(30, outputs))
    certain = {"Certain": (logits, np.zeros((30, outputs, outputs)))}
    results = Network(model, (x, labels), "classification", prior_sd=1).compare(x, labels, k=2, against=certain)
    p = softmax(logits if outputs > 1 else np.c_[np.zeros(30), logits])
    assert results.value("Certain", "nll") == pytest.approx(-np.log(p[range(30), labels]).mean(), 1e-8)
    assert results.value("Certain", "accuracy") == np.mean(p.argmax(1) == labels)

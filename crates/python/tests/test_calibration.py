"""The default sds, a noise for each output, and calibrated predictions, against the plain formulas."""

import copy

import numpy as np
import pytest
import torch
from networks import close, covariances, curvature, jacobians, mlp, softmax, vectors
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq, minimize_scalar
from scipy.special import log_softmax
from sklearn.datasets import load_diabetes, load_digits
from torch import nn
from torch.nn import functional

import subspan
import subspan.torch as st
from subspan.torch._curvature import sums as _sums
from subspan.torch._likelihoods.probit import left_out


def trained(model, x, y, loss, steps):
    optimiser = torch.optim.AdamW(model.parameters(), 0.01)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(model(x), y).backward()
        optimiser.step()
    return model.eval()


def flat(model):
    return nn.utils.parameters_to_vector(model.parameters()).detach().numpy()


def default_sds(inside, outside, weights, rows, misfit=None):
    """`inside` and `outside` are G's values along the subspace's axes and the others, and `weights` lie along both."""

    def at(log_ratio, counts_all):
        def shares(overlap):
            signal = np.exp(log_ratio) * np.r_[inside, overlap * outside]
            return signal / (1 + signal)

        w = shares(brentq(lambda overlap: overlap - 1 + shares(overlap).sum() / rows, 0, 1, xtol=1e-15))
        noise = 1 if misfit is None else misfit / (rows - w.sum())
        return noise, (weights**2 * (1 if counts_all else w)).sum() / w.sum(), w.sum() / rows

    def solution(counts_all):
        return at(brentq(lambda log: np.log(np.divide(*at(log, counts_all)[:2])) + log, -15, 15), counts_all)

    wide, narrow = np.array(solution(True)), np.array(solution(False))
    return np.sqrt(narrow * (wide / narrow) ** (0.5 if misfit is None else 0.15 + 0.3 * narrow[2]))[:2]


def test_an_offset_in_the_labels_does_not_widen_the_default_sds():
    model, x = mlp(1, 30).double().eval(), vectors(100)
    y, shifted = model(x.double()).detach() + 0.1 * torch.randn(100, 1), copy.deepcopy(model)
    shifted[3].bias.data += 1000
    for make in (st.fit, st.Network):
        expected = make(model, (x, y), "regression").predict(x).sd
        assert_allclose(make(shifted, (x, y + 1000), "regression").predict(x).sd, expected, rtol=0.02)


def test_a_head_beside_a_body_that_may_have_overfitted_is_warned_of():
    model, train = mlp(1, 30), (vectors(20), torch.randn(20))
    for make in (st.fit, st.Network):
        with pytest.warns(subspan.SubspanWarning, match="150 trainable weights are not among the parameters"):
            make(model, train, "regression", parameters="3")
    st.fit(model, train, "regression", parameters="3", validation=train)
    model[0].requires_grad_(False)
    st.fit(model, train, "regression")


@pytest.mark.parametrize("likelihood", ["regression", "classification"])
@pytest.mark.parametrize(("width", "k"), [(6, 10**6), (6, 5), (30, 20), (900, 10)])
def test_the_default_sds_follow_their_rule(likelihood, width, k):
    is_regression = likelihood == "regression"
    model, x = mlp(1 if is_regression else 2, width).double().eval(), vectors(60)
    model[3].bias.data *= 0.1
    outputs, J = jacobians(model, x)
    y = torch.tensor(outputs + 0.1 * np.random.default_rng(0).standard_normal(outputs.shape))
    train, misfit = (x, y if is_regression else y.argmax(1)), ((y.numpy() - outputs) ** 2).sum()
    posterior = st.fit(model, train, likelihood, k=k)
    # The rows along all the axes.
    subspace, p = posterior._covariance.subspace, softmax(outputs)
    rows = J[:, 0] if is_regression else (J[:, 0] - J[:, 1]) * np.sqrt(p.prod(1))[:, None]
    rows, weights = np.split(subspace.axes.coordinates(torch.tensor(np.r_[rows, [flat(model)]])).numpy(), [60])
    is_chosen = np.isin(range(rows.shape[1]), subspace.chosen)
    values, axes = np.linalg.eigh(rows[:, is_chosen].T @ rows[:, is_chosen])
    along = np.r_[weights[0, is_chosen] @ axes, weights[0, ~is_chosen]]
    expected = default_sds(
        values.clip(0), (rows[:, ~is_chosen] ** 2).sum(0), along, 60, misfit if is_regression else None
    )
    assert_allclose([posterior.noise_sd or 1, posterior.prior_sd], expected, rtol=1e-4)
    given = st.fit(model, train, likelihood, k=k, prior_sd=3, noise_sd=0.3 if is_regression else None)
    again = given.with_sds(prior_sd="auto", noise_sd="auto")
    assert_allclose([again.noise_sd or 1, again.prior_sd], expected, rtol=1e-4)


@pytest.mark.parametrize(("n", "width"), [(700, 300), (2200, 120)])
def test_a_large_networks_default_sds_follow_from_either_gram_matrix(n, width):
    model, x = mlp(1, width).double().eval(), vectors(n).double()
    hidden, y = model[1](model[0](x)).detach(), model(x).detach() + 0.1 * torch.randn(n, 1)
    slopes = model[3].weight.detach() * (1 - hidden**2)
    rows = torch.cat([(slopes[..., None] * x[:, None]).flatten(1), slopes, hidden, torch.ones(n, 1)], 1).numpy()
    _, values, axes = np.linalg.svd(rows, full_matrices=False)
    along = axes @ flat(model)
    weights = np.r_[along, np.sqrt(max(flat(model) @ flat(model) - along @ along, 0))]
    expected = default_sds(values**2, np.zeros(1), weights, n, float((y - model(x).detach()).square().sum()))
    network = st.Network(model, (x, y), "regression")
    assert_allclose([network.noise_sd, network.prior_sd], expected, rtol=1e-4)


def zeroed(model):
    nn.utils.vector_to_parameters(torch.zeros(len(flat(model))), model.parameters())
    return model


def untrained_adapter():
    model = nn.Sequential(nn.Linear(4, 2, bias=False), nn.Linear(2, 3, bias=False))
    nn.init.zeros_(model[1].weight)
    return model


DEGENERATE = {
    "an exact fit": (mlp, lambda outputs: outputs),
    "an exact fit in 64 bits": (lambda: mlp(width=30).double(), lambda outputs: outputs),
    "a fit that is nearly exact": (lambda: mlp(width=30).double(), lambda outputs: outputs + 1e-11 * outputs.roll(1)),
    "one exact output": (mlp, lambda outputs: outputs + torch.tensor([0, 1, 1]) * torch.randn(outputs.shape)),
    "weights of 0": (lambda: zeroed(mlp()), lambda outputs: torch.randn(outputs.shape)),
    "nothing but 0": (lambda: zeroed(mlp()), lambda outputs: outputs),
    "an untrained adapter": (untrained_adapter, lambda outputs: torch.randn(outputs.shape)),
}


@pytest.mark.filterwarnings("ignore:rounding may change")
@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("case", DEGENERATE)
def test_the_default_sds_are_always_finite(case, count):
    build, labels = DEGENERATE[case]
    model = build().eval()
    x = vectors(count).to(model[0].weight.dtype)
    train = x, labels(model(x).detach())
    fits = [st.fit(model, train, "regression", **how) for how in ({}, {"k": 3}, {"projection": "pca", "k": 3})]
    for posterior in (*fits, st.Network(model, train, "regression")):
        sds = posterior.predict(vectors(4)).sd
        assert np.isfinite(sds).all() and (sds > 0).all() and sds.max() < 100


@pytest.mark.parametrize("how", [{}, {"k": 50}, {"projection": "pca", "k": 10}, {"projection": "gaussian", "k": 10}])
def test_a_network_that_nearly_interpolates_gets_sds_of_about_its_held_out_error(how):
    table = load_diabetes(return_X_y=True)
    x, y = (torch.tensor((part - part.mean(0)) / part.std(0)).float().view(442, -1) for part in table)
    model = nn.Sequential(
        nn.Linear(10, 48), nn.GELU(), nn.Linear(48, 48), nn.LayerNorm(48), nn.GELU(), nn.Linear(48, 1)
    )
    trained(model, x[:200], y[:200], functional.mse_loss, 100)
    prediction = st.fit(model, (x[:200], y[:200]), "regression", **how).predict(x[200:])
    errors = prediction.mean - y[200:].numpy()
    assert functional.mse_loss(model(x[:200]), y[:200]).sqrt() < errors.std() / 4
    assert 0.7 < prediction.sd.mean() / errors.std() < (3.5 if "projection" in how else 2.2)


NOISES = np.array([0.05, 1.0, 0.3])


def unequal(count):
    model, x = mlp().double().eval(), vectors(count)
    return model, x, model(x.double()).detach() + torch.from_numpy(NOISES) * torch.randn(count, 3)


def dense_regression(model, x, y, test, noises, prior_sd):
    """The covariances at `test`, and the log evidence."""
    outputs, J = jacobians(model, x)
    rows = (J / noises[:, None]).reshape(-1, J.shape[2])
    precision = rows.T @ rows + np.eye(J.shape[2]) / prior_sd**2
    fit = torch.distributions.Normal(torch.tensor(outputs), torch.tensor(noises)).log_prob(y).sum().item()
    penalty = flat(model) @ flat(model) / prior_sd**2 + np.linalg.slogdet(prior_sd**2 * precision)[1]
    return covariances(jacobians(model, test)[1], precision), fit - penalty / 2


def test_each_outputs_noise_reaches_the_covariance_the_evidence_the_audit_and_the_scores():
    (model, x, y), test, how = unequal(30), vectors(4), {"noise_sd": NOISES.tolist(), "prior_sd": 0.8}
    expected, evidence = dense_regression(model, x, y, test, NOISES, 0.8)
    sds, network = np.sqrt(expected.diagonal(0, 1, 2) + NOISES**2), st.Network(model, (x, y), "regression", **how)
    st.fit(model, (x[:20], y[:20]), "regression", **how).save("posterior.npz")
    for posterior in (
        network,
        network.fit("pca", 51),
        st.Network(model, (x, y), "regression").with_sds(**how),
        st.fit(model, (x, y), "regression", **how),
        st.fit(model, (x, y), "regression", noise_sd=1).with_sds(**how),
        st.load("posterior.npz", model).conditioned((x[20:], y[20:])),
    ):
        close(posterior.predict(test).covariance, expected)
        close(posterior.predict(test).sd, sds)
        assert posterior.log_evidence == pytest.approx(evidence, 1e-9)
        assert_array_equal(posterior.noise_sd, NOISES)
    rough = st.fit(model, (x, y), "regression", k=4, **how)
    assert rough.log_evidence_bounds[0] < evidence < rough.log_evidence_bounds[1]
    close(rough.audit((x, y), test, 1e-6).lower, expected, 1e-5)
    scores, errors = network.at(test, y[:4]).full_scores(), y[:4].numpy() - jacobians(model, test)[0]
    assert scores.nll == pytest.approx(np.mean(errors**2 / sds**2 + np.log(2 * np.pi * sds**2)) / 2, 1e-9)
    assert scores.rmse == pytest.approx(np.sqrt(np.mean(errors**2)), 1e-9)


@pytest.mark.parametrize("keeps_outputs_apart", [True, False])
def test_by_default_each_outputs_intervals_cover_their_share(keeps_outputs_apart, monkeypatch):
    if not keeps_outputs_apart:
        monkeypatch.setattr(_sums, "MOST_ENTRIES_APART", 0)
    model, x, y = unequal(3000)
    posterior = st.fit(model, (x[:1000], y[:1000]), "regression")
    prediction = posterior.predict(x[1000:])
    assert_allclose(posterior.noise_sd, NOISES, rtol=0.08)
    assert_allclose((abs(prediction.mean - y[1000:].numpy()) < 1.96 * prediction.sd).mean(0), 0.95, atol=0.02)
    assert_allclose(posterior.with_sds(noise_sd=2 * posterior.noise_sd).noise_sd, 2 * posterior.noise_sd)
    if keeps_outputs_apart:
        expected = st.fit(model, (x[:1000], y[:1000]), "regression", noise_sd=0.5, prior_sd=1).predict(x[:2]).covariance
        close(posterior.with_sds(noise_sd=0.5, prior_sd=1).predict(x[:2]).covariance, expected)
    else:
        with pytest.raises(subspan.InputError, match="give other noises to fit"):
            posterior.with_sds(noise_sd=0.5)


def test_tuning_a_regression_scales_each_outputs_sd_to_its_errors_and_nothing_else():
    model, x, y = unequal(200)
    train, validation = (x[:40], y[:40]), (x[40:], y[40:])
    plain = st.fit(model, train, "regression", k=9, noise_sd=0.3, prior_sd=1)
    before, tuned = plain.predict(x[40:]), plain.tuned(validation)
    tuned.save("tuned.npz")
    at_once = st.fit(model, train, "regression", k=9, noise_sd=0.3, prior_sd=1, validation=validation)
    for posterior in (tuned, tuned.tuned(validation), at_once, st.load("tuned.npz", model)):
        after = posterior.predict(x[40:])
        assert_allclose(np.mean(((after.mean - y[40:].numpy()) / after.sd) ** 2, 0), 1)
        assert_allclose(after.sd, before.sd * posterior.sd_scales)
        close(after.covariance, before.covariance)
        assert (posterior.noise_sd, posterior.prior_sd, posterior.temperature) == (0.3, 1, None)
    assert plain.sd_scales is None


def shrunk_gaps(logits, covariance):
    if logits.shape[1] == 1:
        logits, covariance = np.c_[0 * logits, logits], np.pad(covariance, ((0, 0), (1, 0), (1, 0)))
    differences = np.eye(logits.shape[1]) - np.eye(logits.shape[1])[logits.argmax(1)][:, None]
    variances = np.einsum("ija,iab,ijb->ij", differences, covariance, differences)
    return np.einsum("ija,ia->ij", differences, logits) / np.sqrt(1 + np.pi * variances / 8)


def best_temperature(gaps, targets):
    found = minimize_scalar(lambda log: -(targets * log_softmax(gaps / np.exp(log), 1)).sum(), (-1, 1), tol=1e-10)
    return np.exp(found.x)


def noisy_classes(outputs, count):
    model, x = mlp(outputs).double().eval(), vectors(count)
    model[3].weight.data *= 8
    logits = model(x.double()).detach()
    return model, x, torch.distributions.Categorical(logits=functional.pad(logits, (int(outputs == 1), 0))).sample()


@pytest.mark.parametrize("outputs", [1, 4])
def test_probabilities_follow_the_formula_at_the_temperature_of_lowest_nll(outputs):
    model, x, y = noisy_classes(outputs, 200)
    plain = st.fit(model, (x[:40], y[:40]), "classification", prior_sd=2, calibrate=False)
    tuned, before = plain.tuned((x[40:], y[40:])), plain.predict(x[40:])
    gaps, after = shrunk_gaps(before.mean, before.covariance), tuned.predict(x[40:])
    assert tuned.temperature == pytest.approx(best_temperature(gaps, np.eye(gaps.shape[1])[y[40:]]), 1e-6)
    close(after.probabilities, softmax(gaps / tuned.temperature))
    close(plain.predict(x[40:], link="probit").probabilities, softmax(gaps))
    assert plain.temperature is None
    assert_array_equal(before.probabilities, tuned.predict(x[40:], link="mc").probabilities)
    for name in ("mean", "covariance", "mutual_information"):
        assert_array_equal(getattr(after, name), getattr(before, name))
    assert (tuned.log_evidence, tuned.prior_sd) == (plain.log_evidence, 2)
    tuned.save("tuned.npz")
    for kept in (tuned.with_sds(prior_sd=1), tuned.conditioned(x[:3]), st.load("tuned.npz", model)):
        assert kept.temperature == tuned.temperature


def test_leaving_an_example_out_is_a_newton_step_from_the_fit_without_it():
    model, x, y = noisy_classes(3, 60)
    (logits, J), precision = jacobians(model, x), curvature(model, x) + 400 * np.eye(51)
    found = left_out(logits, covariances(J, precision), np.eye(3)[y], np.ones(60))
    for example in range(5):
        without = covariances(J[[example]], precision - curvature(model, x[[example]]))[0]
        close(found[1][example], without)
        close(found[0][example], logits[example] - without @ (np.eye(3)[y[example]] - softmax(logits[example])))
    # The remainder can give a leverage past 1, which no exact posterior has.
    inflated = 1e5 * covariances(J, precision)
    assert np.linalg.eigvalsh(left_out(logits, inflated, np.eye(3)[y], np.ones(60))[1] - inflated).min() > -1e-6


@pytest.fixture(scope="module")
def digits():
    x, y = load_digits(return_X_y=True)
    order = torch.randperm(len(y), generator=torch.Generator().manual_seed(0))
    return list(zip(torch.tensor(x / 16).float()[order].split(600), torch.tensor(y)[order].split(600), strict=True))


def nll(probabilities, labels):
    return -np.log(probabilities[range(len(labels)), labels]).mean()


def digit_classifier(train, smoothing):
    model = nn.Sequential(nn.Linear(64, 24), nn.ReLU(), nn.Linear(24, 10))
    return trained(model, *train, nn.CrossEntropyLoss(label_smoothing=smoothing), 400)


def test_an_overfitted_classifier_is_no_worse_for_its_posterior_by_any_way_in(digits):
    train, _, (x, y) = digits
    model, few = digit_classifier(train, 0), (train[0][:150], train[1][:150])
    alone, network = softmax(model(x).detach()), st.Network(small := digit_classifier(few, 0), few, "classification")
    for posterior, bare in (
        (st.fit(model, train, "classification", k=500), alone),
        (st.fit(model, train, "classification", projection="gaussian", k=20), alone),
        (network, softmax(small(x).detach())),
        (network.fit("pca", 20), softmax(small(x).detach())),
    ):
        probabilities = posterior.predict(x).probabilities
        assert_array_equal(probabilities.argmax(1), bare.argmax(1))
        assert nll(probabilities, y) < nll(bare, y) + 0.02


@pytest.mark.parametrize("seed", range(3))
def test_a_classifier_that_has_learnt_overlapping_classes_by_heart_is_made_less_sure(seed):
    torch.manual_seed(seed)
    y = torch.randint(2, (1100,))
    x = torch.randn(1100, 10) + 0.3 * y[:, None]
    model = trained(
        nn.Sequential(nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 2)), x[:100], y[:100], nn.CrossEntropyLoss(), 300
    )
    probabilities = st.fit(model, (x[:100], y[:100]), "classification").predict(x[100:]).probabilities
    assert nll(probabilities, y[100:]) < 0.9 * functional.cross_entropy(model(x[100:]), y[100:])


@pytest.mark.parametrize("part", [{"parameters": "2"}, {"prior_sd": 0.01}, {"projection": "gaussian", "k": 10}])
def test_a_posterior_that_hides_some_overfitting_does_not_sharpen(part):
    y = torch.randint(3, (2300,))
    x = torch.randn(2300, 20) + 0.3 * y[:, None]
    model = nn.Sequential(nn.Linear(20, 40), nn.ReLU(), nn.Linear(40, 3))
    trained(model, x[:300], y[:300], nn.CrossEntropyLoss(), 40)
    probabilities = st.fit(model, (x[:300], y[:300]), "classification", **part).predict(x[300:]).probabilities
    assert nll(probabilities, y[300:]) < functional.cross_entropy(model(x[300:]), y[300:]) + 0.005


def test_a_networks_posteriors_are_calibrated_as_it_is():
    model, x, y = noisy_classes(3, 30)
    plain = st.Network(model, (x, y), "classification", calibrate=False)
    assert plain.temperature is None and plain.fit("pca", 3).temperature is None
    assert plain.fit("pca", 51, calibrate=True).temperature == pytest.approx(
        st.Network(model, (x, y), "classification").temperature
    )


def test_a_temperature_depends_on_whether_the_prior_was_given_and_not_on_the_way_in():
    x, model = vectors(200), mlp(width=4).double().eval()
    x += torch.eye(4)[labels := torch.arange(200) % 3] * 6
    train = x.double(), labels
    trained(model, *train, functional.cross_entropy, 30)
    by_rule = st.Network(model, train, "classification")
    given = st.Network(model, train, "classification", prior_sd=by_rule.prior_sd)
    assert given.temperature > 1.05 * by_rule.temperature
    for network, others in (
        (by_rule, [given.with_sds(prior_sd="auto"), st.fit(model, train, "classification")]),
        (given, [by_rule.with_sds(prior_sd=given.prior_sd)]),
    ):
        for other in (*others, network.fit("kronecker", network.weight_count)):
            assert other.temperature == pytest.approx(network.temperature, 1e-3)


def test_tuning_sharpens_a_classifier_that_is_too_unsure(digits):
    train, validation, (x, y) = digits
    model = digit_classifier(train, 0.1)
    scale = best_temperature(model(validation[0]).detach().numpy(), np.eye(10)[validation[1]])
    tuned = st.fit(model, train, "classification", k=300, validation=validation)
    assert scale < 0.7
    assert nll(tuned.predict(x).probabilities, y) < 1.2 * nll(softmax(model(x).detach() / scale), y)


def test_what_all_the_logits_share_changes_no_probability():
    model, x, y = noisy_classes(3, 100)
    shifted = copy.deepcopy(model)
    shifted[3].bias.data -= 60
    close(
        *(st.fit(each, (x, y), "classification", prior_sd=1).predict(x).probabilities for each in (model, shifted)),
        1e-6,
    )


@pytest.mark.parametrize("labels", ["all right", "all wrong", "one"])
def test_a_temperature_is_finite_and_keeps_the_predicted_class(labels):
    model, x, _ = noisy_classes(3, 50)
    best = model(x.double()).argmax(1)
    train = {"all right": (x, best), "all wrong": (x, (best + 1) % 3), "one": (x[:1], best[:1])}[labels]
    posterior = st.fit(model, train, "classification")
    for calibrated in (posterior, posterior.tuned(train)):
        probabilities = calibrated.predict(x).probabilities
        assert_array_equal(probabilities.argmax(1), best)
        assert 0 < calibrated.temperature < np.inf and probabilities.max(1).min() < 0.999


def test_tuning_runs_each_held_out_example_through_the_model_once():
    model, x, y = noisy_classes(3, 150)
    runs = []
    model.register_forward_pre_hook(lambda _, inputs: runs.append(len(inputs[0])))
    posterior = st.fit(model, (x[:50], y[:50]), "classification")
    posterior.predict(x[50:])
    runs.clear()
    posterior.tuned((x[50:], y[50:]))
    assert sum(runs) == 100


X, Y = torch.ones(20, 4).cumsum(0).sin(), torch.ones(20, 3).cumsum(0).cos()

BAD = {
    "noise_sd has 2 numbers": lambda: st.fit(mlp(), (X, Y), "regression", noise_sd=[1, 2]),
    "noise_sd is 0": lambda: st.fit(mlp(), (X, Y), "regression", noise_sd=[1, 0, 2]),
    "noise_sd has 4 numbers": lambda: st.fit(mlp(), (X, Y), "regression").with_sds(noise_sd=np.ones(4)),
    '\'marglik\'; give a positive number, "auto" or "evidence"': lambda: st.fit(
        mlp(), (X, Y), "regression", prior_sd="marglik"
    ),
    "calibrate is 'yes'": lambda: st.fit(mlp(), (X, Y), "regression", calibrate="yes"),
    "serves only to calibrate": lambda: st.fit(mlp(), (X, Y), "regression", calibrate=False, validation=(X, Y)),
    "no maximum.*only weights of 0": lambda: st.fit(zeroed(mlp()), (X, Y), "regression", prior_sd="evidence"),
    "fits validation exactly": lambda: st.fit(zeroed(mlp()), (X, Y), "regression", validation=(X, 0 * Y)),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_input_names_its_cause(words):
    with pytest.raises(subspan.InputError, match=words):
        BAD[words]()

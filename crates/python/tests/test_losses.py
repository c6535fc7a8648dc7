"""Each likelihood, with its weights and its left-out labels, against dense Jacobians under PyTorch's own loss."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import torch
from networks import Custom, close, covariances, images, jacobians, mlp, texts, vectors
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn
from torch.nn import functional

import subspan
import subspan.torch as st

COUNT, PRIOR_SD, NOISE_SD = 10, 0.7, 0.5
CLASS_WEIGHTS = torch.tensor([0.5, 2.0, 1.25]).double()


def tagger():
    from transformers import BertConfig, BertForTokenClassification

    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(vocab_size=9, max_position_embeddings=9, num_labels=3, initializer_range=0.5, **sizes)
    return BertForTokenClassification(config)


def language_model():
    from transformers import GPT2Config, GPT2LMHeadModel

    tokens = {"vocab_size": 9, "bos_token_id": 0, "eos_token_id": 0}
    return GPT2LMHeadModel(GPT2Config(n_embd=4, n_layer=1, n_head=2, n_positions=9, initializer_range=0.5, **tokens))


def segmenter(channels=3):
    return nn.Sequential(nn.Conv2d(2, 3, 3), nn.Tanh(), nn.ConvTranspose2d(3, channels, (1, 2)))


def classes(*shape):
    return lambda x: torch.randint(3, (COUNT, *shape)).masked_fill(torch.rand(COUNT, *shape) < 0.2, -100)


def with_gaps(labels):
    return labels.masked_fill(torch.rand(labels.shape) < 0.2, torch.nan)


def cross_entropy(outputs, labels, **settings):
    return functional.cross_entropy(outputs, labels, reduction="none", **settings)


def binary(outputs, labels, **settings):
    losses = functional.binary_cross_entropy_with_logits(outputs, labels.nan_to_num(), reduction="none", **settings)
    return losses * ~labels.isnan()


def gaussian(outputs, labels):
    variances = torch.full_like(outputs, NOISE_SD**2)
    return (
        functional.gaussian_nll_loss(outputs, labels.nan_to_num(), variances, True, reduction="none") * ~labels.isnan()
    )


@dataclass
class Case:
    model: object
    inputs: object
    labels: object
    likelihood: object
    loss: object


CASES = {
    "class weights": Case(
        mlp, vectors, classes(), st.Classification(CLASS_WEIGHTS), partial(cross_entropy, weight=CLASS_WEIGHTS)
    ),
    "soft labels": Case(
        mlp,
        vectors,
        lambda x: torch.randn(COUNT, 3).double().softmax(1),
        st.Classification(CLASS_WEIGHTS),
        partial(cross_entropy, weight=CLASS_WEIGHTS),
    ),
    "one logit, soft": Case(
        partial(mlp, 1), vectors, lambda x: torch.rand(COUNT, 1).double(), "classification", binary
    ),
    "tokens": Case(
        tagger,
        texts,
        lambda x: classes(5)(x).masked_fill(x["attention_mask"] == 0, -100),
        "classification",
        lambda outputs, labels: cross_entropy(outputs.mT, labels),
    ),
    "next token": Case(
        language_model,
        texts,
        lambda x: x["input_ids"].masked_fill(x["attention_mask"] == 0, -100),
        "next-token",
        lambda outputs, labels: cross_entropy(outputs[:, :-1].mT, labels[:, 1:]),
    ),
    "pixels": Case(
        segmenter,
        images,
        lambda x: classes(4, 4)(x).remainder(355),
        st.Classification(CLASS_WEIGHTS, class_axis=1, ignore_index=255),
        partial(cross_entropy, weight=CLASS_WEIGHTS, ignore_index=255),
    ),
    "soft pixels": Case(
        segmenter,
        images,
        lambda x: torch.randn(COUNT, 3, 4, 4).double().softmax(1),
        st.Classification(class_axis=1),
        cross_entropy,
    ),
    "several labels": Case(
        mlp,
        vectors,
        lambda x: with_gaps(torch.rand(COUNT, 3).double().round()),
        st.MultiLabel(CLASS_WEIGHTS),
        partial(binary, pos_weight=CLASS_WEIGHTS),
    ),
    "masks": Case(
        partial(segmenter, 2),
        images,
        lambda x: torch.rand(COUNT, 2, 4, 4).double(),
        st.MultiLabel(CLASS_WEIGHTS[:2, None, None]),
        partial(binary, pos_weight=CLASS_WEIGHTS[:2, None, None]),
    ),
    "gaps": Case(mlp, vectors, lambda x: with_gaps(torch.randn(COUNT, 3).double()), "regression", gaussian),
    "depth map": Case(
        partial(segmenter, 1), images, lambda x: with_gaps(torch.randn(COUNT, 1, 4, 4).double()), "regression", gaussian
    ),
}


def some(x, examples):
    return {key: value[examples] for key, value in x.items()} if isinstance(x, dict) else x[examples]


class Problem:
    def __init__(self, name):
        self.case = case = CASES[name]
        self.model, self.x, self.test = case.model().double().eval(), case.inputs(COUNT), case.inputs(2)
        self.y, self.weights = case.labels(self.x), 0.25 + 2 * torch.rand(COUNT).double()
        self.noise = {"noise_sd": NOISE_SD} if case.likelihood == "regression" else {}

    def fit(self, train=None, **settings):
        settings = {"prior_sd": PRIOR_SD, "calibrate": False, "rows": "all"} | self.noise | settings
        return st.fit(self.model, train or (self.x, self.y), self.case.likelihood, **settings)

    def exact(self, weights=1.0, prior_sd=PRIOR_SD):
        """The test examples' covariances, and the evidence."""

        def total_loss(outputs):
            return (self.case.loss(outputs, self.y).reshape(COUNT, -1).sum(1) * weights).sum()

        outputs, J = jacobians(self.model, self.x)
        J, outputs = J.reshape(outputs.size, -1), torch.tensor(outputs)
        hessian = torch.autograd.functional.hessian(total_loss, outputs, vectorize=True).reshape(len(J), -1).numpy()
        precision = J.T @ hessian @ J + np.eye(J.shape[1]) / prior_sd**2
        squares = sum(float(weight.detach().square().sum()) for weight in self.model.parameters())
        penalty = (squares / prior_sd**2 + np.linalg.slogdet(prior_sd**2 * precision)[1]) / 2
        tested = jacobians(self.model, self.test)[1].reshape(2, -1, J.shape[1])
        return covariances(tested, precision), -float(total_loss(outputs)) - penalty


each_case = pytest.mark.parametrize("name", CASES)


@each_case
def test_all_the_rows_give_the_covariance_and_evidence_of_dense_jacobians(name):
    problem = Problem(name)
    covariance, evidence = problem.exact(problem.weights)
    fitted = problem.fit(sample_weight=problem.weights)
    fitted.save("posterior.npz")
    for posterior in (fitted, st.load("posterior.npz", problem.model)):
        close(posterior.predict(problem.test).covariance, covariance, 1e-7)
        assert posterior.log_evidence == pytest.approx(evidence, 1e-7) and posterior.rows == "all"


@each_case
def test_a_weight_of_two_is_two_copies_even_with_the_defaults(name):
    problem, repeated = Problem(name), [*range(COUNT), 1, 4]
    weights = torch.tensor(repeated).bincount()
    # A weight of 0 leaves an example out.
    weights[0], repeated = 0, repeated[1:]
    settings = {"prior_sd": "auto", "calibrate": True, "k": 20} | ({"noise_sd": "auto"} if problem.noise else {})
    weighted = problem.fit(sample_weight=weights, **settings)
    copied = problem.fit((some(problem.x, repeated), problem.y[repeated]), **settings)
    for figure in ("prior_sd", "noise_sd" if problem.noise else "temperature", "log_evidence"):
        assert getattr(weighted, figure) == pytest.approx(getattr(copied, figure), 1e-5)
    close(weighted.predict(problem.test).covariance, copied.predict(problem.test).covariance, 1e-5)


@each_case
def test_defaults_are_calibrated_tuned_and_saved(name):
    problem = Problem(name)
    fitted = st.fit(problem.model, (problem.x, problem.y), problem.case.likelihood)
    tuned, field = fitted.tuned((problem.x, problem.y)), "sd" if problem.noise else "probabilities"
    tuned.save("posterior.npz")
    loaded = st.load("posterior.npz", problem.model)
    first, second, third = (getattr(each.predict(problem.test), field) for each in (fitted, tuned, loaded))
    assert_array_equal(second, third)
    assert np.isfinite(first).all() and (first != second).any()
    assert repr(loaded._likelihood) == repr(fitted._likelihood)


@pytest.mark.parametrize("name", ["tokens", "next token"])
@pytest.mark.parametrize("rows", ["all", 3])
def test_padding_and_the_lengths_of_batches_change_nothing(name, rows):
    problem = Problem(name)
    lengths, whole = problem.x["attention_mask"].sum(1), problem.x | {"labels": problem.y}

    def fit(batches):
        return problem.fit(batches, prior_sd="auto", calibrate=True, rows=rows, k=30)

    longer = {key: functional.pad(value, (0, 3), value=-100 if key == "labels" else 0) for key, value in whole.items()}
    unpadded = [{key: value[[at], :length] for key, value in whole.items()} for at, length in enumerate(lengths)]
    usual = fit([whole])
    for other in (fit([longer]), fit(unpadded)):
        for figure in ("prior_sd", "temperature", "log_evidence"):
            assert getattr(other, figure) == pytest.approx(getattr(usual, figure), 1e-5)
    is_token, expected = problem.x["attention_mask"].bool().numpy(), usual.predict(whole)
    for batches in ([longer], unpadded):
        found = usual.predict(batches)
        for field in ("probabilities", "entropy", "mutual_information"):
            assert_allclose(getattr(found, field)[:, :5][is_token], getattr(expected, field)[is_token], atol=1e-7)


@pytest.mark.parametrize("name", ["next token", "pixels", "masks"])
def test_random_rows_converge_on_the_exact_posterior(name):
    problem = Problem(name)
    covariance, evidence = problem.exact(prior_sd=0.2)
    errors = []
    for rows in (2, 30):
        posteriors = [problem.fit(rows=rows, seed=seed, prior_sd=0.2, k=1000) for seed in range(3)]
        assert {posterior.rows for posterior in posteriors} == {rows}
        gaps = [np.linalg.norm(each.predict(problem.test).covariance - covariance) for each in posteriors]
        errors.append((np.mean(gaps), np.mean([abs(each.log_evidence - evidence) for each in posteriors])))
    # Fifteen times the rows leave at most about a quarter of the error.
    assert errors[1][0] < min(0.4 * errors[0][0], 0.15 * np.linalg.norm(covariance))
    assert errors[1][1] < 0.4 * errors[0][1]


def test_draws_converge_on_each_positions_exact_prediction():
    problem = Problem("pixels")
    posterior = problem.fit(calibrate=True)
    logits, J = jacobians(problem.model, problem.test)
    covariance = problem.exact()[0].reshape(2, 3, 16, 3, 16).diagonal(0, 2, 4).transpose(0, 3, 1, 2).reshape(32, 3, 3)
    logits = torch.tensor(logits).movedim(1, -1).reshape(32, 3)
    contrasts = torch.eye(3).double() - functional.one_hot(logits.argmax(1), 3)[:, None]
    variances = (contrasts @ torch.tensor(covariance) * contrasts).sum(2)
    gaps = (logits - logits.amax(1, True)) / (1 + math.pi / 8 * variances).sqrt()
    shares = torch.distributions.MultivariateNormal(logits, torch.tensor(covariance)).sample((40000,)).softmax(2)
    information = torch.special.entr(shares.mean(0)).sum(1) - torch.special.entr(shares).sum(2).mean(0)
    expected = {"probabilities": (gaps / posterior.temperature).softmax(1), "mutual_information": information}
    for field, values in expected.items():
        errors = []
        for draws in (8, 2000):
            found = torch.tensor(getattr(posterior.predict(problem.test, draws=draws), field))
            found = found.movedim(1, -1) if field == "probabilities" else found
            errors.append(float((found.reshape(values.shape) - values).norm() / values.norm()))
        assert errors[1] < min(0.3 * errors[0], 0.05)
    by_mean = posterior.predict(problem.test, draws=2000, link="mc").probabilities
    assert_allclose(np.moveaxis(by_mean, 1, -1).reshape(32, 3), shares.mean(0), atol=0.01)


def test_a_large_regression_has_positions_and_an_sd_for_each():
    model = nn.Conv2d(1, 1, 3, padding=1).double()
    x = torch.randn(6, 1, 70, 70).double()
    y = model(x).detach() + 0.3 * torch.randn_like(x)
    posterior = st.fit(model, (x, y), "regression")
    assert posterior.noise_sd == pytest.approx(0.3, 0.02)
    wide = st.fit(model, (x, y), "regression", noise_sd=100, prior_sd=2, rows=200)
    patches = functional.pad(functional.unfold(x, 3, padding=1).mT, (0, 1), value=1)
    weights = (patches.flatten(0, 1).T @ patches.flatten(0, 1) / 100**2 + torch.eye(10) / 4).inverse()
    variances = wide.predict(x[:1], draws=2000).sd ** 2 - 100**2
    assert_allclose(variances, (patches[0] @ weights * patches[0]).sum(1).view(1, 1, 70, 70), rtol=0.2)
    with pytest.raises(subspan.InputError, match="4,900 outputs an example"):
        _ = posterior.predict(x[:1]).covariance


def test_top_keeps_the_likeliest_classes_of_each_position():
    for name in ("next token", "pixels", "class weights"):
        problem, axis = Problem(name), 1 if name == "pixels" else -1
        posterior = problem.fit(calibrate=True)
        whole, top = posterior.predict(problem.test), posterior.predict(problem.test, top=2)
        assert_array_equal(top.classes, np.argsort(-whole.probabilities, axis).take([0, 1], axis))
        assert_array_equal(top.probabilities, np.take_along_axis(whole.probabilities, top.classes, axis))
        assert_array_equal(top.entropy, whole.entropy)


def test_a_function_without_forward_mode_is_predicted_by_differences():
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(context, gradient):
            return torch.from_numpy(3 * context.saved_tensors[0].detach().numpy() ** 2 * gradient.detach().numpy())

    layer, x, y = nn.Linear(4, 3).double(), torch.randn(9, 5, 4).double(), torch.randint(3, (9, 5))
    models = Custom(lambda m, x: Cube.apply(m.f(x)), f=layer), Custom(lambda m, x: m.f(x) ** 3, f=layer)
    close(*(st.fit(model, (x, y), "classification").predict(x).mutual_information for model in models), 1e-6)


def test_rows_far_outnumber_k_unless_k_is_given():
    model = nn.Sequential(nn.Embedding(6000, 8), nn.Linear(8, 8), nn.Linear(8, 6000).requires_grad_(False))
    tokens = torch.randint(6000, (4, 3))
    chosen = st.fit(model, (tokens, tokens), "next-token", calibrate=False)
    assert 8 * chosen.k <= 4 * chosen.rows and f"from {chosen.rows} random rows" in repr(chosen)
    given = st.fit(model, (tokens, tokens), "next-token", k=30, calibrate=False)
    assert given.k == 30 and 4 * given.rows >= 8 * 30


def test_the_joint_module_gives_the_joint_covariance_with_its_gradient():
    model, x, test = mlp(2).double().eval(), vectors(20), vectors(3).double().requires_grad_()
    posterior = st.fit(model, (x, x[:, :2]), "regression", k=10)
    mean, joint = posterior.module(joint=True)(test)
    close(joint.detach(), posterior.predict(test, joint=True).joint_covariance)
    assert mean.shape == (3, 2) and joint.shape == (6, 6)
    assert torch.autograd.gradcheck(lambda at: posterior.module(joint=True)(at)[1], test)


def refusals():
    pixels, text, plain = Problem("pixels"), Problem("next token"), Problem("class weights")
    masks, shifted = pixels.y.clamp(0, 2), functional.pad(text.y[:, 1:], (0, 1), value=-100)
    flat, weights = (plain.x, plain.y), torch.ones(COUNT)
    return {
        r"Classification\(class_axis=1\)": lambda: st.fit(pixels.model, (pixels.x, masks), "classification"),
        'use the likelihood "next-token"': lambda: st.fit(text.model, (text.x, text.y), "classification"),
        "already shifted": lambda: st.fit(text.model, (text.x, shifted), "next-token"),
        'use "classification"': lambda: st.fit(plain.model, flat, "next-token"),
        'use "multilabel"': lambda: st.fit(plain.model, (plain.x, torch.ones(COUNT, 3)), "classification"),
        "has the label 255": lambda: st.fit(pixels.model, (pixels.x, pixels.y), st.Classification(class_axis=1)),
        "all left out": lambda: plain.fit((plain.x, torch.full((COUNT,), -100))),
        "2 numbers, but there are 3 classes": lambda: st.fit(plain.model, flat, st.Classification([1, 2])),
        "negative": lambda: plain.fit(sample_weight=-weights),
        "one number for each of 10": lambda: plain.fit(sample_weight=weights[1:]),
        "is a loader": lambda: plain.fit([flat], sample_weight=weights),
        "rows is 'few'": lambda: plain.fit(rows="few"),
        "the audit is not offered": lambda: text.fit().audit((text.x, text.y), text.test),
        "not offered for outputs with positions": lambda: st.Network(text.model, (text.x, text.y), "next-token"),
        "top is for a likelihood with classes": lambda: Problem("gaps").fit().predict(plain.x, top=2),
    }


def test_each_refusal_names_its_remedy():
    for words, call in refusals().items():
        with pytest.raises(subspan.InputError, match=words):
            call()

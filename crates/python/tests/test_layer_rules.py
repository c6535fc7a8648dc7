"""A layer is known by what it computes, and every way to its gradients is checked."""

import copy

import numpy as np
import pytest
import torch
from networks import KINDS, Custom, close, covariances, curvature, images, jacobians, mlp, pooled, sequences, vectors
from torch import nn
from torch.nn import functional

import subspan
import subspan.torch as st
from subspan.torch._jacobian import rules as _rules
from subspan.torch._jacobian.blocks import Explicit

SDS = {"noise_sd": 0.5, "prior_sd": 0.8}


def weights_without_rule(posterior):
    return posterior._subject._settled[1].differentiator.without_rule


def volumes(n):
    return torch.rand(n, 2, 4, 3, 3)


def parameter(*shape):
    return nn.Parameter(torch.randn(shape))


def written_out_rms(m, x):
    hidden = m.first(x)
    return m.head(m.scale * hidden * hidden.square().mean(-1, keepdim=True).rsqrt() + m.places).mean(1)


def after(layer, draw):
    """With a head that fits its outputs."""
    return lambda: pooled(first := layer(), width=first(draw(2))[0].numel()), draw


RULED = {
    **{kind: KINDS[kind] for kind in ("mlp", "in-place", "tied", "positions", "conv2d", "normalisation", "embedding")},
    **{kind: KINDS[kind] for kind in ("odd convolutions", "used outside its layer", "tied embedding", "hooked")},
    "even kernel, same padding": after(lambda: nn.Conv2d(2, 3, (2, 4), padding="same", dilation=(3, 1)), images),
    "valid and circular": after(lambda: nn.Conv1d(5, 3, 3, padding=2, padding_mode="circular"), sequences),
    "conv3d": after(lambda: nn.Conv3d(2, 3, 2, (2, 1, 1), (1, 0, 1)), volumes),
    "depthwise": after(lambda: nn.Conv2d(2, 6, 3, 2, 1, groups=2), images),
    "transposed": after(lambda: nn.ConvTranspose2d(2, 3, (3, 2), 2, (1, 0), 1, dilation=(1, 2)), images),
    "transposed, dilated": after(lambda: nn.ConvTranspose1d(5, 2, 2, 1, 2, 2, dilation=3), sequences),
    "transposed, grouped, 3-D": after(lambda: nn.ConvTranspose3d(2, 4, 2, groups=2), volumes),
    "RMS": after(lambda: nn.RMSNorm((5, 4)), sequences),
    "instance": after(lambda: nn.InstanceNorm2d(2, affine=True), images),
    "RMS written out": (
        lambda: Custom(
            written_out_rms, first=nn.Linear(4, 6), scale=parameter(6), places=parameter(1, 5, 6), head=nn.Linear(6, 3)
        ),
        sequences,
    ),
    "bare matrices": (
        lambda: Custom(
            lambda m, x: ((x @ m.a).tanh() @ m.b.T + m.c).sum(1), a=parameter(4, 7), b=parameter(3, 7), c=parameter(3)
        ),
        sequences,
    ),
}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("kind", RULED)
def test_the_usual_layers_go_by_fast_rules_to_the_dense_numbers(kind):
    build, draw = RULED[kind]
    model, x, y, test = build().double(), draw(9), torch.randn(9, 3), draw(3)
    J = jacobians(model, test)[1]
    precision = curvature(model, x, 0.5) + np.eye(J.shape[2]) / 0.64
    whole, small = (st.fit(model, (x, y), "regression", k=k, **SDS) for k in (10**6, 4))
    for posterior in (whole, st.Network(model, (x, y), "regression", **SDS)):
        close(posterior.predict(test).covariance, covariances(J, precision))
    assert not weights_without_rule(whole)
    # The remainder is the diagonal along the other axes.
    axes = whole.basis
    along, is_chosen = axes.T @ precision @ axes, np.isin(range(len(axes)), small._covariance.subspace.chosen)
    along *= np.outer(is_chosen, is_chosen) | np.eye(len(axes), dtype=bool)
    small.save("small.npz")
    close(st.load("small.npz", model).predict(test).covariance, covariances(J @ axes, along))
    # The bound may be closer than an inverse's rounding error, which this form of the exact covariance squares.
    Z = J @ np.linalg.inv(precision)
    root = np.concatenate([Z @ np.concatenate(jacobians(model, x)[1]).T / 0.5, Z / 0.8], 2)
    exact = Z @ J.mT + J @ Z.mT - root @ root.mT
    # The tolerance is a share of each example's total variance.
    gaps = np.linalg.eigvalsh(exact - small.audit((x, y), test, 1e-4).lower)
    assert (gaps >= 0).all() and (gaps.sum(1) <= 1e-4 * exact.trace(0, 1, 2)).all()


def as_gpt2_does(linear):
    from transformers.pytorch_utils import Conv1D

    layer = Conv1D(*linear.weight.shape).double()
    layer.load_state_dict({"weight": linear.weight.T, "bias": linear.bias})
    return layer


def by_hand(linear):
    return Custom(lambda m, x: functional.linear(x, m.w.to(x.dtype), m.b), w=linear.weight, b=linear.bias)


def repadded(**how):
    def rewrite(conv):
        layer = nn.Conv1d(5, 6, 3, **how).double()
        layer.load_state_dict(conv.state_dict())
        return layer if how else nn.Sequential(nn.ZeroPad1d(1), layer)

    return rewrite


@pytest.mark.parametrize(
    ("layer", "rewrite"),
    [
        (lambda: nn.Linear(4, 6), as_gpt2_does),
        (lambda: nn.Linear(4, 6), by_hand),
        (lambda: nn.Conv1d(5, 6, 3, padding=1), repadded(padding="same")),
        (lambda: nn.Conv1d(5, 6, 3, padding=1), repadded()),
    ],
)
def test_the_same_layer_written_another_way_gets_the_same_posterior(layer, rewrite):
    model, x, y = after(layer, sequences)[0]().double(), sequences(60).cumsum(2) + 1, torch.randn(60, 3)
    twin = nn.Sequential(rewrite(model[0]), *model[1:])
    close(*(st.fit(each, (x, y), "regression", k=10, **SDS).predict(x[:5]).covariance for each in (twin, model)))


def test_a_large_share_of_weights_without_a_rule_is_named_unless_the_fit_is_exact():
    model = Custom(
        lambda m, x: m.head(torch.einsum("ni,ij->nj", x, m.w).tanh()), w=parameter(4, 80), head=nn.Linear(80, 3)
    )
    train = vectors(9), torch.randn(9, 3)
    with pytest.warns(subspan.SubspanWarning, match=r"57% of the weights \(w\) have no fast rule"):
        st.fit(model, train, "regression", k=5)
    assert weights_without_rule(st.fit(model, train, "regression")) == {"w"}


def test_a_wrong_rule_and_a_wrong_vmap_are_both_caught(monkeypatch):
    model, x, y = Custom(lambda m, x: m.f(x), f=mlp()).double(), vectors(9), torch.randn(9, 3)
    expected = st.fit(model, (x, y), "regression", **SDS).predict(x).covariance
    linear, vmap = _rules.RULES[functional.linear], torch.vmap

    def rule_that_swaps_examples(call, *arguments):
        for weight, block in linear(call, *arguments):
            yield (
                weight,
                Explicit(block.dense(slice(None), slice(None)).view(block.n, block.r, *weight.shape).roll(1, 0)),
            )

    def vmap_that_errs(function):
        return lambda *arguments: torch.utils._pytree.tree_map(lambda part: 1.01 * part, vmap(function)(*arguments))

    monkeypatch.setitem(_rules.RULES, functional.linear, rule_that_swaps_examples)
    monkeypatch.setattr(torch, "vmap", vmap_that_errs)
    close(st.fit(model, (x, y), "regression", **SDS).predict(x).covariance, expected)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 8])
def test_a_loaded_prelu_classifier_is_right_whatever_its_first_call(count):
    model, x = nn.Sequential(nn.Linear(4, 8), nn.PReLU(), nn.Linear(8, 3)).double(), vectors(30)
    st.fit(model, (x, torch.arange(30) % 3), "classification", prior_sd=1).save("posterior.npz")
    loaded, expected = (
        st.load("posterior.npz", model),
        covariances(jacobians(model, x[:8])[1], curvature(model, x) + np.eye(68)),
    )
    for size in (count, 3, 8):
        close(loaded.predict(x[:size]).covariance, expected[:size])


class Potential(nn.Sequential):
    """A force field: its outputs are an energy and its slopes."""

    keeps_graph = False

    def forward(self, places):
        energy = super().forward(places.requires_grad_())
        keeps_graph = self.training or self.keeps_graph
        return torch.cat([energy, -torch.autograd.grad(energy.sum(), places, None, True, keeps_graph)[0]], 1)


def test_an_output_without_a_gradient_is_refused_unless_it_does_not_depend_on_the_weights():
    model, x, y = (
        Potential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1)).double(),
        vectors(20)[:, :2],
        torch.randn(20, 3),
    )
    with pytest.raises(subspan.InputError, match="no gradient reaches the model's output 1.*create_graph=True"):
        st.fit(model, (x, y), "regression", **SDS)
    model.keeps_graph = True
    expected = covariances(jacobians(model, x[:3])[1], curvature(model, x, 0.5) + np.eye(33) / 0.64)
    close(st.fit(model, (x, y), "regression", **SDS).predict(x[:3]).covariance, expected)
    passed_on = Custom(lambda m, x: torch.cat([m.f(x), x[:, :1], 0 * x[:, :1]], 1), f=nn.Linear(2, 1))
    variances = st.fit(passed_on, (x, y), "regression", **SDS).predict(x).covariance.diagonal(0, 1, 2)
    assert variances[:, 0].all() and not variances[:, 1:].any()


@pytest.mark.parametrize("repeats", [3, 300])
@pytest.mark.parametrize("chosen", [None, "head"])
def test_mixing_a_batchs_examples_is_refused_even_behind_repeats(chosen, repeats):
    model = Custom(lambda m, x: m.head(m.body(x) + m.body(x).mean(0)), body=nn.Linear(4, 4), head=nn.Linear(4, 3))
    x = vectors(4).repeat_interleave(repeats, 0)
    for make in (st.fit, st.Network):
        with pytest.raises(subspan.InputError, match="others in its batch"):
            make(model, (x, x[:, :3]), "regression", parameters=chosen, **SDS)


def test_a_model_with_an_autocast_of_its_own_is_fitted_with_a_warning():
    plain, x, y = pooled(nn.Linear(4, 3), width=15), sequences(40), torch.randn(40, 3)
    mixed = Custom(torch.autocast("cpu", torch.bfloat16)(lambda m, x: m.f(x).float()), f=copy.deepcopy(plain))
    with pytest.warns(subspan.SubspanWarning, match="bfloat16"):
        found = st.fit(mixed, (x, y), "regression", **SDS).predict(x).covariance
    close(found, st.fit(plain, (x, y), "regression", **SDS).predict(x).covariance, 0.03)

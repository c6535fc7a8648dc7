"""Seeded random models from many kinds of layer, against dense Jacobians."""

import random

import numpy as np
import pytest
import torch
from networks import Custom, close, covariances, curvature, jacobians, snapshot
from torch import nn
from torch.utils.checkpoint import checkpoint

import subspan.torch as st

pytestmark = pytest.mark.filterwarnings("ignore:.*have no fast rule", "ignore:Using padding='same'")

# Every layer takes n × SIDE × SIDE to the same shape. That the batch may be as long invites any confusion of axes.
SIDE = 4


def on_images(layer):
    return nn.Sequential(nn.Unflatten(2, (2, 2)), layer, nn.Flatten(2))


def gpt2_layer(_):
    from transformers.pytorch_utils import Conv1D

    layer = Conv1D(SIDE, SIDE)
    nn.init.normal_(layer.weight, std=0.5)
    return layer


def tied(_):
    pair = nn.Sequential(nn.Linear(SIDE, SIDE), nn.Tanh(), nn.Linear(SIDE, SIDE))
    pair[2].weight = pair[0].weight
    return pair


def wrapped(forward):
    return lambda rng: Custom(forward, f=rng.choice(LAYERS[:12])(rng))


def routed(m, x):
    out, is_routed = x.clone(), x[:, 0, 0] > 0
    if is_routed.any():
        out[is_routed] = m.f(x[is_routed])
    return out


LAYERS = [
    lambda rng: nn.Linear(SIDE, SIDE, bias=rng.random() < 0.7),
    lambda rng: nn.Conv1d(
        SIDE,
        SIDE,
        rng.choice([1, 2, 3]),
        padding="same",
        groups=rng.choice([1, 2, 4]),
        padding_mode=rng.choice(["zeros", "reflect", "replicate", "circular"]),
    ),
    lambda rng: nn.ConvTranspose1d(SIDE, SIDE, 3, padding=1, groups=rng.choice([1, 2])),
    lambda rng: on_images(nn.Conv2d(SIDE, SIDE, 2, stride=2, padding=1)),
    lambda rng: nn.Sequential(nn.Unflatten(2, (2, 1, 2)), nn.Conv3d(SIDE, SIDE, 1), nn.Flatten(2)),
    lambda rng: nn.LayerNorm(rng.choice([SIDE, (SIDE, SIDE)])),
    lambda rng: nn.RMSNorm(SIDE),
    lambda rng: nn.GroupNorm(2, SIDE),
    lambda rng: nn.BatchNorm1d(SIDE),
    lambda rng: nn.PReLU(rng.choice([1, SIDE])),
    gpt2_layer,
    tied,
    lambda rng: nn.utils.parametrizations.weight_norm(nn.Linear(SIDE, SIDE)),
    lambda rng: nn.utils.parametrizations.spectral_norm(nn.Linear(SIDE, SIDE)),
    lambda rng: nn.TransformerEncoderLayer(SIDE, 2, 3, batch_first=True),
    lambda rng: Custom(lambda m, x: m.f(x)[0], f=rng.choice([nn.GRU, nn.LSTM])(SIDE, SIDE, batch_first=True)),
    lambda rng: Custom(lambda m, x: x + m.f((x > 0).long().sum(2)), f=nn.Embedding(SIDE + 1, SIDE, padding_idx=0)),
    lambda rng: Custom(lambda m, x: m.w @ x * m.w + m.w, w=nn.Parameter(torch.randn(SIDE, SIDE))),
    lambda rng: Custom(lambda m, x: m.f(x.transpose(0, 1)).transpose(0, 1), f=nn.Linear(SIDE, SIDE)),
    wrapped(lambda m, x: x + m.f(m.f(x).tanh())),
    wrapped(lambda m, x: checkpoint(m.f, x, use_reentrant=False)),
    wrapped(routed),
]
BETWEEN = [nn.Tanh, nn.GELU, nn.Dropout, lambda: nn.LeakyReLU(0.3, inplace=True), nn.Identity]


def random_model(rng, seed, outputs):
    # Each kind of layer comes first for some seed.
    kinds = [LAYERS[seed % len(LAYERS)], *rng.choices(LAYERS, k=rng.randint(1, 3))]
    # A recurrent layer's output may not be changed in place.
    body = [part for kind in kinds for part in (kind(rng), nn.Softsign(), nn.Hardtanh(-2, 2), rng.choice(BETWEEN)())]
    model = nn.Sequential(*body, nn.Flatten(), nn.Linear(SIDE * SIDE, outputs)).double()
    for weight in list(model.parameters())[:-1]:
        weight.requires_grad_(rng.random() < 0.85)
    return model.train(rng.random() < 0.5)


@pytest.mark.parametrize("seed", range(2 * len(LAYERS)))
def test_a_random_model(seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    outputs, count, is_regression = rng.choice([1, 3, SIDE]), rng.choice([12, 17]), rng.random() < 0.5
    model, (x, test) = random_model(rng, seed, outputs), torch.randn(count + SIDE, SIDE, SIDE).double().split(count)
    y = torch.randn(count, outputs) if is_regression else torch.randint(max(outputs, 2), (count,))
    likelihood, noise_sd = ("regression", 0.5) if is_regression else ("classification", None)
    before = snapshot(model)

    def fit(**more):
        return st.fit(model, (x, y), likelihood, noise_sd=noise_sd, prior_sd=0.8, **more)

    whole, small = (fit(k=k, batch_size=rng.choice([None, 1, SIDE])) for k in (10**6, 6))
    small.save("small.npz")
    loaded, at_once = st.load("small.npz", model, batch_size=rng.choice([1, 2, 3])), small.predict(test)
    close(loaded.predict(test).covariance, at_once.covariance)
    close(loaded.predict(test[:1]).covariance, at_once.covariance[:1])
    if not is_regression:
        close(loaded.predict(test).probabilities, at_once.probabilities)
    close(fit(k=6, batch_size=SIDE).predict(test).covariance, fit(k=6).predict(test).covariance, 1e-7)
    found = whole.predict(test)
    assert snapshot(model) == before

    mean, J = jacobians(model, test)
    close(found.mean, mean)
    close(found.covariance, covariances(J, curvature(model, x, noise_sd) + np.eye(J.shape[2]) / 0.64))

"""Small networks of every kind, and the dense formulas to hold them to."""

from types import SimpleNamespace

import numpy as np
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.nn import functional


class Custom(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        self.function = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs, **named):
        return self.function(self, *inputs, **named)


class Doubled(nn.Linear):
    def forward(self, x):
        return functional.linear(x, 2 * self.weight, self.bias**2)


def mlp(outputs=3, width=6):
    return nn.Sequential(nn.Linear(4, width), nn.Tanh(), nn.Dropout(), nn.Linear(width, outputs))


def tied():
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 3))
    model[2].weight = model[0].weight
    return model


def frozen():
    model = mlp()
    model[0].weight.requires_grad_(False)
    return model


def hooked():
    model = mlp()
    model[0].register_forward_hook(lambda layer, inputs, output: output * layer.bias)
    return model


def dead():
    model = nn.Sequential(nn.Linear(4, 30), nn.ReLU(), nn.Linear(30, 3))
    model[0].bias.data[2:] -= 100
    return model


def bert():
    from transformers import BertConfig, BertForSequenceClassification

    sizes = {"hidden_size": 4, "intermediate_size": 6, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(vocab_size=9, max_position_embeddings=6, num_labels=3, initializer_range=0.5, **sizes)
    return BertForSequenceClassification(config)


def vectors(n):
    return torch.randn(n, 4)


def seldom_positive(n):
    return vectors(n).abs() * torch.where(torch.arange(n) % 7 == 0, 1, -1)[:, None]


def sequences(n):
    return torch.randn(n, 5, 4)


def images(n):
    return torch.rand(n, 2, 6, 5)


def tokens(n):
    return torch.randint(9, (n, 5))


def texts(n):
    return {"input_ids": tokens(n), "attention_mask": (torch.arange(5) <= torch.randint(1, 5, (n, 1))).long()}


def pooled(*layers, width):
    return nn.Sequential(*layers, nn.Tanh(), nn.Flatten(), nn.Linear(width, 3))


KINDS = {
    "mlp": (mlp, vectors),
    "in-place": (lambda: nn.Sequential(nn.ELU(0.5, True), nn.Linear(4, 6), nn.ReLU(True), nn.Linear(6, 3)), vectors),
    "tied": (tied, vectors),
    "frozen": (frozen, vectors),
    "hooked": (hooked, vectors),
    "subclass": (lambda: pooled(Doubled(4, 5), width=5), vectors),
    "parametrised": (lambda: pooled(nn.utils.parametrizations.weight_norm(nn.Linear(4, 5)), width=5), vectors),
    "called twice, and unused": (
        lambda: Custom(lambda m, x: m.a(m.a(x).tanh())[:, :3].squeeze(), a=nn.Linear(4, 4), b=nn.Linear(2, 2)),
        vectors,
    ),
    "used outside its layer": (
        lambda: Custom(lambda m, x: (m.a(x).tanh() @ m.a.weight)[:, :3] * m.t, a=nn.Linear(4, 5), t=scalar()),
        vectors,
    ),
    "routed": (lambda: Custom(routed, a=nn.Linear(4, 3), b=nn.Linear(4, 3)), vectors),
    "gated": (lambda: Custom(gated, a=mlp()), seldom_positive),
    "dead units": (dead, vectors),
    "positions": (lambda: pooled(nn.Linear(4, 30), nn.Tanh(), nn.Linear(30, 30), width=150), sequences),
    "positions first": (
        lambda: Custom(lambda m, x: m.a(x.transpose(0, 1)).tanh().cumsum(0).prod(0), a=nn.Linear(4, 3)),
        sequences,
    ),
    "conv2d": (
        lambda: pooled(nn.Conv2d(2, 12, (3, 2), 2, (1, 0), (1, 2)), nn.Tanh(), nn.Conv2d(12, 20, 2), width=40),
        images,
    ),
    "odd convolutions": (
        lambda: pooled(
            nn.Conv2d(2, 2, 3, groups=2, padding="same"),
            nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect"),
            nn.ConvTranspose2d(2, 1, 2),
            width=42,
        ),
        images,
    ),
    "conv1d": (lambda: pooled(nn.Conv1d(5, 3, 2, padding=1), nn.BatchNorm1d(3), width=15), sequences),
    "normalisation": (
        lambda: pooled(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.GroupNorm(2, 4), nn.LayerNorm((4, 3)), width=48),
        images,
    ),
    "embedding": (lambda: pooled(nn.Embedding(9, 3, padding_idx=2, sparse=True), width=15), tokens),
    "tied embedding": (
        lambda: Custom(lambda m, x: (m.e(x).tanh().mean(1) @ m.e.weight.T)[:, :3], e=nn.Embedding(9, 3)),
        tokens,
    ),
    "attention": (lambda: pooled(nn.TransformerEncoderLayer(4, 2, 6, batch_first=True), width=20), sequences),
    "lstm": (
        lambda: Custom(lambda m, x: m.a(m.r(x)[0][:, -1]), r=nn.LSTM(4, 3, 2, batch_first=True), a=nn.Linear(3, 3)),
        sequences,
    ),
    "dict and logits": (
        lambda: Custom(lambda m, a, b: SimpleNamespace(logits=m.f(a * b.mean(1))), f=mlp()),
        lambda n: {"a": vectors(n), "b": sequences(n)},
    ),
    "bert": (bert, texts),
}


def scalar():
    return nn.Parameter(torch.tensor(0.7))


def gated(model, x):
    """Some examples meet no weight at all."""
    out, passes = x[:, :3].clone(), x[:, 0] > 0
    if passes.any():
        out[passes] = model.a(x[passes])
    return out


def routed(model, x):
    """Each example goes to one of two layers."""
    out, goes_left = x.new_zeros(len(x), 3), x[:, 0] > 0
    out[goes_left], out[~goes_left] = model.a(x[goes_left]), model.b(x[~goes_left])
    return out.tanh()


def jacobians(model, x):
    """The outputs, m×C, and their Jacobians, m×C×d, from one backward pass for each output of the whole batch."""
    was_training, weights = model.training, [weight for weight in model.parameters() if weight.requires_grad]
    model.eval()
    cast = lambda value: value.double() if value.is_floating_point() else value  # noqa: E731
    returned = model(**{key: cast(value) for key, value in x.items()}) if isinstance(x, dict) else model(cast(x))
    outputs = getattr(returned, "logits", returned)
    rows = [torch.autograd.grad(own, weights, retain_graph=True, materialize_grads=True) for own in outputs.flatten()]
    model.train(was_training)
    flat = torch.stack([torch.cat([part.to_dense().flatten() for part in row]) for row in rows])
    return outputs.detach().numpy(), flat.detach().reshape(*outputs.shape, -1).numpy()


def softmax(logits):
    return torch.softmax(torch.as_tensor(logits), -1).numpy()


def curvature(model, x, noise_sd=None):
    """The Gauss-Newton matrix."""
    outputs, J = jacobians(model, x)
    if noise_sd:
        hessians = np.eye(J.shape[1]) / noise_sd**2
    elif J.shape[1] == 1:
        hessians = softmax(np.c_[0 * outputs, outputs]).prod(1)[:, None, None]
    else:
        hessians = np.array([np.diag(p) - np.outer(p, p) for p in softmax(outputs)])
    return J.reshape(-1, J.shape[2]).T @ (hessians @ J).reshape(-1, J.shape[2])


def covariances(J, precision, basis=None):
    basis = np.eye(len(precision)) if basis is None else basis
    return J @ basis @ np.linalg.inv(basis.T @ precision @ basis) @ (J @ basis).transpose(0, 2, 1)


def close(got, expected, tolerance=1e-8):
    assert_allclose(got, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def snapshot(model):
    """All that a fit could change in a model: each layer's attributes, hooks and mode, and each tensor."""

    def described(value):
        if isinstance(value, torch.Tensor):
            has_hooks = bool(value._backward_hooks), bool(value._post_accumulate_grad_hooks)
            return id(value), value.requires_grad, value._version, value.grad is None, has_hooks, value.tolist()
        if isinstance(value, dict):
            return {key: described(item) for key, item in value.items()}
        return list(map(described, value)) if isinstance(value, list) else id(value)

    return [described(vars(layer)) for layer in model.modules()]

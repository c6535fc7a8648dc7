"""The paper's question on two networks, with and without shift. It prints the tables of docs/networks-study.md.

usage: study.py CONCRETE.csv OUT      the UCI concrete table (I-Cheng Yeh), and a folder for the results and pages
"""

import copy
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lenet
import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from subspan import SubspanWarning
from subspan.torch import Network, Prediction, trajectory

KS, SHOWN_K, TRIALS = [2, 5, 10, 20, 40], 20, 10
ITERATES, SGD_BATCH = 50, 32
PROJECTIONS = ["optimal", "optimal-reference", "pca", "gaussian", "sparse", "countsketch", "last-layer", "subnetwork"]
LAPLACES = {"diagonal": ("all", "diag"), "Kronecker": ("all", "kron"), "last layer": ("last_layer", "full")}
CONCRETE_NOISE_SD, CONCRETE_PRIOR_SD = 0.2, 0.3

Loss = Callable[[nn.Module, Tensor, Tensor], Tensor]


@dataclass
class Problem:
    name: str
    model: nn.Module
    loss: Loss
    sgd_step: float
    train: tuple[Tensor, Tensor]
    noise_sd: float | None
    prior_sd: float
    tests: dict[str, tuple[Tensor, Tensor]]
    """The first half of each is the reference, and the second is scored."""

    @property
    def likelihood(self) -> str:
        return "regression" if self.noise_sd else "classification"


def concrete(file: Path) -> Problem:
    """Strength from the mixture and the logarithm of the age. Concrete of over 28 days is the shift."""
    table = np.random.default_rng(0).permutation(np.loadtxt(file, delimiter=",", skiprows=1, encoding="utf-8-sig"))
    is_young = table[:, 7] <= 28
    table[:, 7] = np.log(table[:, 7])
    young, old = table[is_young], table[~is_young]
    train, same = young[: -len(old)], young[-len(old) :]

    def pair(rows: np.ndarray) -> tuple[Tensor, Tensor]:
        scaled = torch.tensor((rows - train.mean(0)) / train.std(0))
        return scaled[:, :8], scaled[:, 8:]

    def loss(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        penalty = sum((weights**2).sum() for weights in model.parameters()) / CONCRETE_PRIOR_SD**2
        return (len(train) * (model(x) - y).square().mean() / CONCRETE_NOISE_SD**2 + penalty) / 2

    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 50), nn.Tanh(), nn.Linear(50, 50), nn.Tanh(), nn.Linear(50, 1)).double()
    optimiser, examples = torch.optim.Adam(model.parameters(), 3e-3), pair(train)
    for _ in range(3000):
        optimiser.zero_grad()
        loss(model, *examples).backward()
        optimiser.step()
    tests = {"no shift": pair(same), "shift": pair(old)}
    return Problem("MLP", model, loss, 1e-6, examples, CONCRETE_NOISE_SD, CONCRETE_PRIOR_SD, tests)


def digits() -> Problem:
    x, y = lenet.digits()
    train = x[: lenet.TRAINING_DIGITS], y[: lenet.TRAINING_DIGITS]
    tests = {"no shift": (x[-400:], y[-400:]), "shift": (lenet.turned(x[-400:]), y[-400:])}
    return Problem("LeNet", lenet.trained(*train), lenet.loss, 2e-4, train, None, lenet.PRIOR_SD, tests)


def iterates(problem: Problem) -> Iterator[nn.Module]:
    """SGD with a constant step, from the trained weights: one iterate after each epoch."""
    model = copy.deepcopy(problem.model)
    optimiser = torch.optim.SGD(model.parameters(), problem.sgd_step)
    for _ in range(ITERATES):
        for x, y in DataLoader(TensorDataset(*problem.train), SGD_BATCH, shuffle=True, drop_last=True):
            optimiser.zero_grad()
            problem.loss(model, x, y).backward()
            optimiser.step()
        yield model


def fitted_laplaces(problem: Problem) -> dict[str, Any]:
    settings = {"prior_precision": problem.prior_sd**-2, "sigma_noise": problem.noise_sd or 1.0}
    fitted = {}
    for name, (weights, structure) in LAPLACES.items():
        model = copy.deepcopy(problem.model)
        fitted[name] = lenet.laplace_class()(model, problem.likelihood, weights, structure, **settings)
        fitted[name].fit(DataLoader(TensorDataset(*problem.train), 50))
    return fitted


def joint_predictive(laplace: Any, x: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """A few Jacobians at a time, since laplace-torch's memory grows as the square of a batch."""
    is_last_layer = hasattr(laplace.model, "last_layer")
    differentiate = laplace.backend.last_layer_jacobians if is_last_layer else laplace.backend.jacobians
    jacobians, outputs = (torch.cat(parts) for parts in zip(*map(differentiate, x.split(10)), strict=True))
    return outputs.double().numpy(), laplace.functional_covariance(jacobians).detach().double().numpy()


def held_out(prediction: Prediction, y: Tensor, is_regression: bool) -> float:
    if is_regression:
        return float(np.mean(np.abs(y.numpy() - prediction.mean) <= 1.959964 * prediction.sd))
    return float(-np.log(prediction.probabilities[range(len(y)), y]).mean())


def study(problem: Problem, out: Path) -> None:
    sds = {"noise_sd": problem.noise_sd, "prior_sd": problem.prior_sd}
    network = Network(problem.model, problem.train, problem.likelihood, **sds)
    projections, laplaces = [*PROJECTIONS, trajectory(iterates(problem))], fitted_laplaces(problem)
    metric, lines = "coverage" if problem.noise_sd else "nll", {}

    def add(name: str, kl: float, kept: float, score: float) -> None:
        lines.setdefault(name, []).extend([f"{kl:.1f}", f"{100 * kept:.{int(kept < 0.1)}f}%", f"{score:.2f}"])

    for name, (x, y) in problem.tests.items():
        reference, x, y = x[: len(x) // 2], x[len(x) // 2 :], y[len(x) // 2 :]
        results = network.compare(x, y, reference=reference, k=KS, projections=projections, trials=TRIALS)
        results.save(out / f"{problem.name}-{name}".lower().replace(" ", "-"))
        add("The exact posterior", 0, 1, results.value("full", metric))
        for label in results.projections:
            add(f"`{label}`", *(results.value(label, own, SHOWN_K) for own in ("kl", "variance_kept", metric)))
        comparison, count = network.at(x), len(x)
        for label, laplace in laplaces.items():
            mean, joint = joint_predictive(laplace, x)
            blocks = np.einsum("iaib->iab", joint.reshape(count, -1, count, mean.shape[1]))
            scores, prediction = comparison.score_gaussian(mean, joint), Prediction(mean, blocks, problem.noise_sd, 0)
            add(f"Laplace, {label}", scores.kl, scores.variance_kept, held_out(prediction, y, bool(problem.noise_sd)))
    print(f"\n{problem.name}: {network}, {count} test examples, k = {SHOWN_K}\n")
    print(f"| | `kl` | Variance kept | `{metric}` | Shifted: `kl` | Variance kept | `{metric}` |\n{'|---' * 7}|")
    for name, cells in lines.items():
        print("| " + " | ".join([name, *cells]) + " |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    warnings.simplefilter("ignore", SubspanWarning)
    study(concrete(Path(sys.argv[1])), Path(sys.argv[2]))
    study(digits(), Path(sys.argv[2]))

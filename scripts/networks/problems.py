"""The study's three trained networks, with their data."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fashion
import lenet
import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

Examples = tuple[Tensor, Tensor]

CONDITIONS = ("plain", "shifted")
VALIDATED, TESTED, UNFAMILIAR = 500, 1000, 500
# The examples of each condition at which the exact posterior is found: directly for the digits, and else by an audit.
COMPARED_DIGITS, AUDITED = 100, 10
ITERATES, SGD_BATCH = 50, 32
CONCRETE_NOISE_SD, CONCRETE_PRIOR_SD = 0.2, 0.3


@dataclass
class Problem:
    name: str
    model: nn.Module
    noise_sd: float | None
    prior_sd: float
    train: Examples
    validation: Examples
    tests: dict[str, Examples]
    """By condition."""
    compared: int
    """How many of each condition's first examples are compared with the exact posterior."""
    references: dict[str, Tensor] | None
    """Further inputs of each condition, if the problem is small enough for a `Network`."""
    unfamiliar: Tensor | None
    sgd_rate: float
    steps_between_iterates: int

    @property
    def likelihood(self) -> str:
        return "regression" if self.noise_sd else "classification"

    @property
    def sds(self) -> dict[str, Any]:
        return {"noise_sd": self.noise_sd, "prior_sd": self.prior_sd}

    def loader(self) -> DataLoader[Any]:
        return DataLoader(TensorDataset(*self.train), 250)

    def compared_inputs(self, condition: str) -> Tensor:
        return self.tests[condition][0][: self.compared]

    def loss(self, model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        """The negative log posterior for each training example, estimated from these."""
        squared_norm = sum(weight.square().sum() for weight in model.parameters())
        penalty = squared_norm / (2 * self.prior_sd**2 * len(self.train[0]))
        if self.noise_sd:
            return (model(x) - y).square().mean() / (2 * self.noise_sd**2) + penalty
        return nn.functional.cross_entropy(model(x), y) + penalty

    def iterates(self) -> Iterator[nn.Module]:
        """Of SGD with a constant step, from the trained weights."""
        model, (x, y), generator = copy.deepcopy(self.model), self.train, torch.Generator().manual_seed(0)
        optimiser = torch.optim.SGD(model.parameters(), self.sgd_rate)
        for _ in range(ITERATES):
            for batch in torch.randint(len(x), (self.steps_between_iterates, SGD_BATCH), generator=generator):
                optimiser.zero_grad()
                self.loss(model, x[batch], y[batch]).backward()
                optimiser.step()
            yield model


def concrete(file: Path) -> Problem:
    """Strength from the mixture and the logarithm of the age. Concrete of over 28 days is the shift."""
    table = np.random.default_rng(0).permutation(np.loadtxt(file, delimiter=",", skiprows=1, encoding="utf-8-sig"))
    is_young = table[:, 7] <= 28
    table[:, 7] = np.log(table[:, 7])
    young, old = table[is_young], table[~is_young]
    train, half = young[: -len(old)], len(old) // 2
    held_out = dict(zip(CONDITIONS, (young[-len(old) :], old), strict=True))

    def examples(rows: np.ndarray) -> Examples:
        scaled = torch.tensor((rows - train.mean(0)) / train.std(0))
        return scaled[:, :8], scaled[:, 8:]

    torch.manual_seed(0)
    problem = Problem(
        name="MLP on concrete",
        model=nn.Sequential(nn.Linear(8, 50), nn.Tanh(), nn.Linear(50, 50), nn.Tanh(), nn.Linear(50, 1)).double(),
        noise_sd=CONCRETE_NOISE_SD,
        prior_sd=CONCRETE_PRIOR_SD,
        train=examples(train),
        validation=examples(held_out["plain"][:half]),
        tests={condition: examples(rows[half:]) for condition, rows in held_out.items()},
        compared=len(old) - half,
        references={condition: examples(rows[:half])[0] for condition, rows in held_out.items()},
        unfamiliar=None,
        sgd_rate=5e-4,
        steps_between_iterates=15,
    )
    optimiser = torch.optim.Adam(problem.model.parameters(), 3e-3)
    for _ in range(3000):
        optimiser.zero_grad()
        problem.loss(problem.model, *problem.train).backward()
        optimiser.step()
    return problem


def _part(examples: Examples, start: int, count: int) -> Examples:
    """A copy, so that saving it does not save the rest."""
    return examples[0][start:][:count].clone(), examples[1][start:][:count].clone()


def _in_each_condition(x: Tensor, y: Tensor) -> dict[str, Examples]:
    return {"plain": (x, y), "shifted": (lenet.turned(x), y)}


def digits() -> Problem:
    whole, start = lenet.digits(), lenet.TRAINING_DIGITS
    train, references = _part(whole, 0, start), _in_each_condition(*_part(whole, -200, 200))
    return Problem(
        name="LeNet on 500 digits",
        model=lenet.trained(*train),
        noise_sd=None,
        prior_sd=lenet.PRIOR_SD,
        train=train,
        validation=_part(whole, start, VALIDATED),
        tests=_in_each_condition(*_part(whole, start + VALIDATED, TESTED)),
        compared=COMPARED_DIGITS,
        references={condition: x for condition, (x, _) in references.items()},
        unfamiliar=_part(fashion.images("t10k"), 0, UNFAMILIAR)[0],
        sgd_rate=0.1,
        steps_between_iterates=15,
    )


def clothes() -> Problem:
    train, test = fashion.images("train"), fashion.images("t10k")
    return Problem(
        name="LeNet on Fashion-MNIST",
        model=fashion.trained(*train),
        noise_sd=None,
        prior_sd=fashion.PRIOR_SD,
        train=train,
        validation=_part(test, TESTED, VALIDATED),
        tests=_in_each_condition(*_part(test, 0, TESTED)),
        compared=AUDITED,
        references=None,
        unfamiliar=_part(lenet.digits(), 0, UNFAMILIAR)[0],
        sgd_rate=0.02,
        steps_between_iterates=100,
    )

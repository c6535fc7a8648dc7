"""All that depends on how a network's outputs give its labels. No other code asks which likelihood it has."""

from typing import Literal

from ..._errors import InputError
from .base import Likelihood
from .classification import Classification, NextToken
from .multilabel import MultiLabel
from .regression import GaussianNoise, Heteroscedastic

__all__ = ["Classification", "GaussianNoise", "Heteroscedastic", "Likelihood", "MultiLabel", "NextToken"]

LikelihoodName = Literal["regression", "classification", "heteroscedastic", "next-token", "multilabel"]
BUILT_IN: dict[str, type[Likelihood]] = {
    "regression": GaussianNoise,
    "classification": Classification,
    "heteroscedastic": Heteroscedastic,
    "next-token": NextToken,
    "multilabel": MultiLabel,
}


def likelihood_of(given: object) -> Likelihood:
    """A name stands for a likelihood with its defaults."""
    if isinstance(given, Likelihood):
        return given
    if isinstance(given, str) and given in BUILT_IN:
        return BUILT_IN[given]()
    names = ", ".join(f'"{name}"' for name in BUILT_IN)
    raise InputError(f"likelihood is {given!r:.60}; give {names}, or an instance of a subspan.torch.Likelihood")


def name_of(likelihood: Likelihood) -> str:
    """As a posterior's file has it."""
    return next((name for name, kind in BUILT_IN.items() if type(likelihood) is kind), type(likelihood).__name__)

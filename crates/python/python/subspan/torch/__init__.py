"""Uncertainty for a trained neural network. It needs the extra `torch`.

`fit` gives a posterior from any number of examples. `Network` holds the exact one of a smaller problem, and measures
what each subspace loses. Everything here is about the network linearised around its trained weights.
"""

import importlib.util

if importlib.util.find_spec("torch") is None:
    raise ImportError("subspan.torch needs PyTorch: pip install 'subspan[torch]'")

from ._analysis.audit import Audit
from ._analysis.sampling import SubspaceSamples, sample_subspace
from ._exact.comparison import NetworkComparison
from ._exact.network import Network
from ._exact.projections import trajectory
from ._fit import fit
from ._likelihoods import Classification, GaussianNoise, Heteroscedastic, Likelihood, MultiLabel, NextToken
from ._loading import load
from ._posterior import Posterior
from ._prediction import Prediction

__all__ = [
    "Audit",
    "Classification",
    "GaussianNoise",
    "Heteroscedastic",
    "Likelihood",
    "MultiLabel",
    "Network",
    "NetworkComparison",
    "NextToken",
    "Posterior",
    "Prediction",
    "SubspaceSamples",
    "fit",
    "load",
    "sample_subspace",
    "trajectory",
]

"""Bayesian regression in subspaces: what a projection costs, how near that is to the best, and which to pick.

Start from `compare` to rank projections on your data, `fit` to get one model, `run` for an experiment, or `Regression`
to score bases of your own. `projection` and `generator` add your own functions. `subspan.sklearn` has an estimator,
and `subspan.torch` takes neural networks.
"""

from . import _native
from ._diagnosis import Diagnosis
from ._errors import ConformanceError, InputError, PluginError, SubspanWarning
from ._experiments import compare, fit, run
from ._model import Model, load_model
from ._plugins import check, generator, projection
from ._regression import Comparison, Regression, Scores
from ._results import Figure, Results, load_results
from ._view import Block, Modes, Shape, Spectrum, View

__version__: str = _native.VERSION

__all__ = [
    "Block",
    "Comparison",
    "ConformanceError",
    "Diagnosis",
    "Figure",
    "InputError",
    "Model",
    "Modes",
    "PluginError",
    "Regression",
    "Results",
    "Scores",
    "Shape",
    "Spectrum",
    "SubspanWarning",
    "View",
    "check",
    "compare",
    "fit",
    "generator",
    "load_model",
    "load_results",
    "projection",
    "run",
]

# Tracebacks and pickles then say `subspan.Model`, and not the private module that defines it.
for _name in __all__:
    globals()[_name].__module__ = __name__

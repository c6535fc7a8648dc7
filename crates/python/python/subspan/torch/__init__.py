"""What each subspace of a neural network's weights costs. It needs the extra `torch`.

Start from `Network`. Everything here is about the network linearised around its trained weights.
"""

import importlib.util

if importlib.util.find_spec("torch") is None:
    raise ImportError("subspan.torch needs PyTorch: pip install 'subspan[torch]'")

from ._comparison import NetworkComparison
from ._network import Network
from ._posterior import Posterior, load
from ._prediction import Prediction
from ._projections import trajectory

__all__ = ["Network", "NetworkComparison", "Posterior", "Prediction", "load", "trajectory"]

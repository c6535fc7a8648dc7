"""laplace-torch's posteriors, as Gaussians over a network's outputs."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import lenet
import numpy as np
import torch
from problems import Problem
from torch import Tensor

LAPLACES = {
    "Laplace, diagonal": ("all", "diag"),
    "Laplace, Kronecker": ("all", "kron"),
    "Laplace, last layer": ("last_layer", "full"),
}
# The memory of its Jacobians grows as the square of a batch, unless they are of the last layer.
BATCH, LAST_LAYER_BATCH = 4, 250


def unfitted(problem: Problem, name: str, **settings: Any) -> Any:
    settings |= {"prior_precision": problem.prior_sd**-2, "sigma_noise": problem.noise_sd or 1.0}
    return lenet.laplace_class()(copy.deepcopy(problem.model), problem.likelihood, *LAPLACES[name], **settings)


def fitted_state(problem: Problem, name: str) -> dict[str, Any]:
    lenet.laplace_class()
    from laplace.curvature import BackPackGGN

    # The default backend sums the same diagonal, but takes ten times as long.
    laplace = unfitted(problem, name, backend=BackPackGGN if LAPLACES[name][1] == "diag" else None)
    laplace.fit(problem.loader())
    return laplace.state_dict()


def _differentiated(laplace: Any, x: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Each batch's Jacobians and outputs."""
    if hasattr(laplace.model, "last_layer"):
        return map(laplace.backend.last_layer_jacobians, x.split(LAST_LAYER_BATCH))
    return map(laplace.backend.jacobians, x.split(BATCH))


def joint_predictive(laplace: Any, x: Tensor) -> tuple[np.ndarray, np.ndarray]:
    jacobians, outputs = map(torch.cat, zip(*_differentiated(laplace, x), strict=True))
    return outputs.double().numpy(), laplace.functional_covariance(jacobians).detach().double().numpy()


def covariances(laplace: Any, x: Tensor, prior_sds: Sequence[float]) -> np.ndarray:
    """Each example's, under each prior: priors × m × C × C."""
    first_precision, parts = laplace.prior_precision, []
    for jacobians, _ in _differentiated(laplace, x):
        under_each = []
        for prior_sd in prior_sds:
            laplace.prior_precision = prior_sd**-2
            under_each.append(laplace.functional_variance(jacobians).detach().double())
        parts.append(torch.stack(under_each))
    laplace.prior_precision = first_precision
    return torch.cat(parts, 1).numpy()

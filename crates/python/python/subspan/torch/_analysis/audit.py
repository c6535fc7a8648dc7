"""Bounds on the exact posterior's covariance at a few examples, from further passes over the training data."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ... import _native
from ..._arguments import Array
from ..._errors import InputError, warn
from ..._regression import Scores
from .._curvature.covariance import Covariance
from .._curvature.kronecker import largest
from .._curvature.passes import Curvature, Passes
from .._curvature.row_choice import QUICK_WORK
from .._curvature.subspaces import Kronecker
from .._curvature.sums import FLOAT32_EPS, Sums, kronecker_sums
from .._data.batches import Batch
from .._data.loaders import dropped_by, each_once
from .._data.ranks import Ranks
from .._eigen import without_negative_part
from .._exact.comparison import in_rows
from .._jacobian.blocks import ALL
from .._jacobian.linearised import Linearised
from .._jacobian.rows import Rows
from .._model.model import Model
from .._outputs import Outputs
from .._settings import usable_bytes
from .search import Search, relative_gap, room_for

# The size of the Kronecker subspace that steers the audit of a dense basis.
STEERING_K = 2000
LARGEST_STEERING_K = 8000
# Of `memory_gb`, for a subspace that steers better than the audited one.
STEERING_SHARE = 1 / 4
# With no more than these, none is spent on such a subspace.
FEW_PASSES = 4


class Audit:
    """Bounds on the exact posterior at m examples, and how close a posterior is to that. Print it for a summary."""

    lower: Array
    """m×C×C. Each example's exact covariance, less this, has no negative variance in any direction."""
    upper: Array
    """m×C×C. Likewise this, less the exact covariance."""
    passes: int
    """The passes over the training data that it took."""
    gap: float
    """The largest share by which an example's upper variances exceed its lower ones."""
    variance_kept: float
    """The posterior's variances, as a share of the exact ones."""
    kl_pointwise: float
    """The mean over the examples of KL(posterior ‖ exact), in nats."""

    def __init__(
        self,
        bounds: tuple[Array, Array],
        passes: int,
        mean: Array,
        covariance: Array,
        noise_sd: float,
        test_rows: Array,
    ) -> None:
        """`mean` and `covariance` are the posterior's."""
        (self.lower, self.upper), self.passes, self.gap = bounds, passes, relative_gap(*bounds, test_rows)
        self._outputs, self._noise_sd, self._test_rows = mean, noise_sd, test_rows
        scores = self.score_gaussian(mean, covariance)
        self.kl_pointwise, self.variance_kept = scores.kl_pointwise, scores.variance_kept or 0.0

    def score_gaussian(self, mean: ArrayLike, covariance: ArrayLike) -> Scores:
        """The `kl_pointwise` and `variance_kept` of any other method, as `NetworkComparison.score_gaussian` takes it.

        The lower bound stands for the exact covariance, since it converges long before the upper one. While an example
        has no lower bound above 0, the upper one does.
        """
        stand_in = without_negative_part(self.lower) if np.isfinite(self.gap) else self.upper
        exact = in_rows(self._outputs, stand_in, self._outputs, self._test_rows)
        scored = in_rows(mean, covariance, self._outputs, self._test_rows)
        kl_pointwise, variance_kept = _native.score_by_blocks(*scored, exact[1], self._noise_sd)
        return Scores(kl_pointwise, variance_kept=variance_kept)

    def __repr__(self) -> str:
        start = f"After {self.passes} passes, the exact variances of {len(self.lower)} examples are"
        if not np.isfinite(self.gap):
            return f"{start} only bounded from above.\nThe posterior keeps at least {self.variance_kept:.1%} of them."
        return (
            f"{start} known to {self.gap:.2%}.\n"
            f"The posterior keeps {self.variance_kept:.1%} of them, and its kl_pointwise is {self.kl_pointwise:.3g}."
        )


def audited(
    covariance: Covariance,
    linearised: Linearised,
    batches: Iterable[Batch],
    train: Any,
    ranks: Ranks,
    seed: int,
    tolerance: float,
    max_passes: int,
    memory_gb: float,
) -> Audit:
    """Of the posterior with this `covariance`, at the examples in these `batches`."""
    model, sds = linearised.model, covariance.sds
    with ranks.together():
        if dropped := dropped_by(train):
            raise InputError(f"train drops {dropped} of its examples from each pass; turn off its drop_last")
        examples, train = list(batches), each_once(train, "train")
        room = room_for(sum(map(len, examples)) * linearised.outputs, model.size, usable_bytes(memory_gb))
        jacobians = list(linearised.jacobians(examples, "x", covariance.subspace.k))
    outputs = Outputs.joined([rows.outputs for rows in jacobians])
    mean, test_rows = outputs.values.numpy(), linearised.test_rows(outputs, sds.noise_ratios).numpy()
    if any(other.shape != mean.shape or not np.allclose(other, mean) for other in ranks.gathered(mean)):
        raise InputError("the ranks audit different examples; give every rank the same x")
    predicted = torch.cat([covariance.of_examples(rows).cpu().double() for rows in jacobians]).numpy()
    passes = Passes(linearised, train, linearised.read(train, "train", is_labelled=True), ranks, seed)
    passes.noise_ratios = sds.noise_ratios
    spare_bytes = STEERING_SHARE * usable_bytes(memory_gb) * (max_passes > FEW_PASSES)
    steering, curvature = _steering(covariance, passes, mean.size, spare_bytes), Curvature(passes, "the audit")
    search = Search(curvature, torch.cat([_dense(rows, model) for rows in jacobians]), sds, test_rows)
    bounds, tally = search.run(steering.times, tolerance, max_passes, room), covariance.sums.tally
    # The fit may have been in 32 bits, whatever the model is in now.
    if tally and curvature.tally and not curvature.tally.matches(tally, max(model.precision, FLOAT32_EPS**0.55)):
        warn(["train's examples are not those of the fit, so the bounds are on the exact posterior of other data"])
    return Audit(bounds, passes.done, mean, predicted, sds.noise_scale, test_rows)


def _dense(rows: Rows, model: Model) -> Tensor:
    """n × C × d."""
    out = torch.zeros(len(rows.batch) * rows.r, model.size, dtype=torch.float64, device=model.accumulation_device)
    for name, block in rows.blocks.items():
        out[:, model.columns[name]] = block.dense(ALL, ALL)
    return out.view(len(rows.batch), rows.r, -1)


def _steering(covariance: Covariance, passes: Passes, vectors: int, spare_bytes: float) -> Covariance:
    """A Kronecker posterior to precondition the search: the audited one, or a larger one where that saves passes."""
    subspace, tally, size = covariance.subspace, covariance.sums.tally, passes.model.size
    if not isinstance(subspace, Kronecker):
        samples = passes.sample()
        subspace, sums = kronecker_sums(passes, samples.inputs, samples.count, min(STEERING_K, size))
        passes.held = None
        return Covariance(subspace, sums, covariance.sds, has_remainder=True)
    # Its Gram matrix then costs about as much as one pass of the search.
    k = int(min((8 * vectors * size) ** 0.5, (spare_bytes / 48) ** 0.5, LARGEST_STEERING_K, size))
    k = min(passes.ranks.gathered(k))
    if tally is None or k < 2 * subspace.k or tally.count * vectors * size < QUICK_WORK:
        return covariance
    squares = torch.from_numpy(covariance.sums.gram.diagonal).to(passes.model.accumulation_device)
    wider, rows = Kronecker(subspace.axes, largest(squares, k).sort().values), max(2, -(-8 * k // tally.count))
    # Random rows only steer the search. Its own products take all the rows.
    passes.random_rows = rows if rows < passes.r else None
    sums = Sums.over(passes, wider, tally.count, False, squares)
    passes.random_rows = None
    return Covariance(wider, sums, covariance.sds, has_remainder=True)

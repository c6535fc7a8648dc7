"""Hands a likelihood the predictions of labelled examples, from which it finds its calibration."""

from collections.abc import Iterable, Iterator
from contextlib import closing

from .._calls import Progress
from ._curvature.covariance import Covariance
from ._curvature.passes import Passes, Samples
from ._data.batches import Batch
from ._data.ranks import Ranks
from ._drawn import drawn_gaussians
from ._jacobian.linearised import Linearised
from ._jacobian.rows import Rows
from ._likelihoods.base import Labelled, Targets
from ._outputs import Gaussians
from ._prediction import Calibration

# The default calibration takes as many training examples as these multiplications, or this share of the fit's own
# rows, allow.
QUICK_WORK = 2e11
SHARE_OF_ROWS = 1 / 16
FEWEST_EXAMPLES = 32
MOST_EXAMPLES = 1000
# With positions it takes about so many of those, and so many draws.
POSITIONS = 2000
DRAWS = 16


def example_count(linearised: Linearised, training_rows: int, k: int) -> int:
    """How many training examples the default calibration takes."""
    work_each = linearised.outputs * (k * k + 8 * linearised.model.size + linearised.outputs * k)
    affordable = max(QUICK_WORK / work_each, SHARE_OF_ROWS * training_rows / linearised.outputs)
    return int(min(max(affordable, FEWEST_EXAMPLES), MOST_EXAMPLES))


def gaussians_of(rows: Rows, covariance: Covariance) -> Gaussians:
    return Gaussians(rows.outputs, covariance.of_examples(rows).cpu().double().numpy())


def labelled_predictions(
    linearised: Linearised, covariance: Covariance, batches: Iterable[Batch], name: str, draws: int, seed: int
) -> Iterator[tuple[Gaussians, Targets]]:
    """Only outputs with positions take the `draws`."""

    def checked(batch: Batch) -> Batch:
        linearised.required_targets(batch, name)
        return batch

    if linearised.has_positions:
        for batch, gaussians in drawn_gaussians(linearised, covariance, map(checked, batches), name, draws, seed):
            yield gaussians, linearised.required_targets(batch, name, gaussians.outputs)
        return
    with closing(Progress()) as progress:
        for rows in linearised.jacobians(map(checked, batches), name, covariance.subspace.k):
            progress(0, 0, f"calibrating on {name}")
            yield gaussians_of(rows, covariance), linearised.required_targets(rows.batch, name)
            del rows


def calibration_from(
    linearised: Linearised, training: Labelled, ranks: Ranks, has_every_axis: bool, is_prior_given: bool
) -> Calibration:
    """From the predictions of some training examples."""
    is_complete = has_every_axis and not (is_prior_given or linearised.model.other_trainable_weights)
    return linearised.likelihood._calibrated(training, ranks, is_complete)


def default_calibration(passes: Passes, samples: Samples, covariance: Covariance, is_prior_given: bool) -> Calibration:
    """From some of the training examples."""
    linearised, model = passes.linearised, passes.model
    has_every_axis = covariance.has_remainder or covariance.subspace.k == model.size
    if linearised.has_positions:
        count = min(max(int(POSITIONS * samples.count / samples.positions), FEWEST_EXAMPLES), MOST_EXAMPLES)
    else:
        count = example_count(linearised, samples.count * passes.r, covariance.subspace.k)
    samples.labelled.thin(count, passes.ranks)
    predictions = labelled_predictions(linearised, covariance, samples.labelled.batches, "train", DRAWS, passes.seed)
    return calibration_from(linearised, predictions, passes.ranks, has_every_axis, is_prior_given)

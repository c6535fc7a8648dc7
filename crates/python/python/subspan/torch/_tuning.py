"""The sds that give labelled examples their lowest NLL."""

from contextlib import closing

import numpy as np

from .._arguments import Array
from .._calls import Progress
from .._errors import InputError
from ._curvature.covariance import Covariance
from ._curvature.sums import Sds
from ._data.batches import Batch
from ._data.ranks import Ranks
from ._jacobian.linearised import Linearised
from ._prediction import Prediction

# The search for λ/σ covers a factor of 1,000 either way, and then the best step of that. Each grid is one pass.
STEPS = np.arange(-4, 5)
SPACINGS = np.log(10) * 0.75 / np.array([1, 4])


class Tuner:
    def __init__(self, covariance: Covariance, linearised: Linearised, examples: list[Batch], ranks: Ranks, seed: int):
        self.covariance, self.linearised, self.examples = covariance, linearised, examples
        self.ranks, self.seed = ranks, seed

    def _terms(self, ratios: Array) -> Array:
        """For each λ/σ, the labels' count, Σ ln v and Σ error²/v, for variances v over σ². A classifier has its NLL."""
        sums, linearised, done = np.zeros((len(ratios), 3)), self.linearised, 0
        with self.ranks.together(), closing(Progress()) as progress:
            under_priors = self.covariance.under_priors(list(ratios))
            for rows in linearised.stream_as("outputs", self.examples, "validation"):
                outputs, labels = rows.outputs.numpy(), linearised.required_labels([rows.batch], "validation")
                for own, covariances in zip(sums, under_priors(rows), strict=True):
                    blocks = covariances.cpu().double().numpy()
                    if linearised.is_classification:
                        shares = Prediction(outputs, blocks, None, self.seed).probabilities
                        own[1] -= np.log(np.take_along_axis(shares, labels.astype(int), 1).clip(1e-300)).sum()
                    else:
                        variances = blocks.diagonal(0, 1, 2) + (1 if rows.noises is None else rows.noises.numpy())
                        own += labels.size, np.log(variances).sum(), ((labels - outputs) ** 2 / variances).sum()
                done += len(outputs)
                progress(done, sum(map(len, self.examples)), "tuning the sds")
        return np.asarray(sum(self.ranks.gathered(sums)))

    def best(self, noise: float | None, prior: float | None) -> Sds:
        """Apart from those that are given."""

        def at(log_ratios: Array) -> tuple[Array, Array]:
            """The costs, and σ."""
            count, log_variances, errors = self._terms(np.exp(log_ratios)).T
            if not (noise or prior or errors.all()):
                raise InputError("the network fits validation exactly, so it cannot choose noise_sd; give that")
            noises = noise + 0 * count if noise else prior / np.exp(log_ratios) if prior else np.sqrt(errors / count)
            return 2 * count * np.log(noises) + log_variances + errors / noises**2, noises

        centre = np.log(self.covariance.sds[1] / self.covariance.sds[0])
        for spacing in SPACINGS:
            grid = centre + spacing * STEPS
            costs, noises = at(grid)
            centre = grid[best := int(costs.argmin())]
        if 0 < best < len(grid) - 1:
            below, above = costs[best - 1] - costs[best], costs[best + 1] - costs[best]
            centre += spacing * (below - above) / (2 * (below + above))
        own_noise = noise or float(np.exp(np.interp(centre, grid, np.log(noises))))
        return own_noise, prior or own_noise * float(np.exp(centre))

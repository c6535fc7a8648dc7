"""The posteriors that the study compares. Each is fitted once, and kept in the problem's folder."""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import peer
import torch
from problems import Problem

import subspan.torch as st

Kept = TypeVar("Kept")

DENSE_KS = (2, 5, 10, 20, 40)
KRONECKER_KS = (*DENSE_KS, 100, 300, 1000, 2000, 4000)
RANDOM_DRAWS = 4
WITH_REMAINDER = "kronecker + remainder"
SUBSPACES = ("pca", "gaussian", "trajectory", "kronecker", WITH_REMAINDER)


def cached(file: Path, compute: Callable[[], Kept]) -> Kept:
    """A rerun continues after the last stage that was finished."""
    if not file.exists():
        print(f"computing {file}", file=sys.stderr, flush=True)
        file.parent.mkdir(parents=True, exist_ok=True)
        torch.save(compute(), unfinished := file.with_suffix(".part"))
        os.replace(unfinished, file)
    return torch.load(file, weights_only=False)


class Methods:
    def __init__(self, problem: Problem, folder: Path) -> None:
        self.problem, self.folder = problem, folder
        self.weights = sum(weight.numel() for weight in problem.model.parameters())

    def ks(self, name: str) -> list[int]:
        return [k for k in (KRONECKER_KS if name.startswith("kronecker") else DENSE_KS) if k < self.weights]

    def _largest(self, projection: str) -> Path:
        """The file of one fit, whose sums hold those of every smaller k, and of every random draw."""
        problem, file = self.problem, self.folder / f"{projection}.npz"
        if not file.exists():
            print(f"computing {file}", file=sys.stderr, flush=True)
            k = self.ks(projection)[-1] * (RANDOM_DRAWS if projection == "gaussian" else 1)
            given = st.trajectory(problem.iterates()) if projection == "trajectory" else projection
            how = {"projection": given, "k": k, "calibrate": False, **problem.sds}
            st.fit(problem.model, problem.loader(), problem.likelihood, **how).save(file)
        return file

    def posterior(self, name: str, k: int, draw: int = 0) -> st.Posterior:
        """Cuts the largest fit's file down to k directions. docs/network-reference.md lists its arrays."""
        arrays = dict(np.load(self._largest("kronecker" if name == WITH_REMAINDER else name)))
        if "basis" in arrays:
            kept = np.arange(k) + draw * DENSE_KS[-1]
            arrays["basis"] = arrays["basis"][:, kept]
        else:
            kept = np.sort(np.argsort(-arrays["squares"][arrays["chosen"]])[:k])
            arrays |= {"chosen": arrays["chosen"][kept], "remainder": name == WITH_REMAINDER}
        rows, columns = (kept[indices] for indices in np.tril_indices(k))
        arrays["gram_triangle"] = arrays["gram_triangle"][rows * (rows + 1) // 2 + columns]
        with tempfile.TemporaryDirectory() as scratch:
            np.savez(file := Path(scratch, "cut.npz"), **arrays)
            return st.load(file, self.problem.model)

    def laplace(self, name: str) -> Any:
        laplace = peer.unfitted(self.problem, name)
        laplace.load_state_dict(cached(self.folder / f"{name}.pt", partial(peer.fitted_state, self.problem, name)))
        return laplace

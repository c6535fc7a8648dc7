"""PCA's kl and the floor at one k, on large square, wide or sparse problems, in NumPy and SciPy.

usage: shapes.py make DIR N M D          writes x_train.npy, y_train.npy and x_test.npy
       shapes.py fixed DIR K             with noise_sd = 0.3, prior_sd = 0.05 and no preprocessing
       shapes.py auto DIR K              the same, with both sds by the evidence
       shapes.py make-sparse DIR N M D   writes x_train.npz, y_train.npy and x_test.npz, with 100 entries a row
       shapes.py sparse DIR K            with those sds, and with features and labels centred

It works from the smaller Gram matrix, so it is right only for well-conditioned data.
"""

import sys
from pathlib import Path

import numpy as np
import scipy.linalg as sl
import scipy.sparse as sp
from scipy.optimize import brentq
from scipy.sparse.linalg import LinearOperator, eigsh

Array = np.ndarray
NOISE, PRIOR = 0.3, 0.05
ROW_ENTRIES = 100


def make(folder: Path, n: int, m: int, d: int) -> None:
    rng = np.random.default_rng(0)
    x = 0.3 * rng.standard_normal((n + m, d))
    x += rng.standard_normal((n + m, 30)) @ (rng.standard_normal((30, d)) / np.arange(1, 31)[:, None])
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "x_train.npy", x[:n])
    np.save(folder / "y_train.npy", x[:n] @ rng.standard_normal(d) / np.sqrt(d) + rng.standard_normal(n))
    np.save(folder / "x_test.npy", x[n:])


def make_sparse(folder: Path, n: int, m: int, d: int) -> None:
    """As in text, a few columns are common and most are rare."""
    rng = np.random.default_rng(0)
    ranks = (d ** rng.random((n + m, 4 * ROW_ENTRIES))).astype(int) - 1
    distinct = [row[np.sort(np.unique(row, return_index=True)[1])[:ROW_ENTRIES]] for row in ranks]
    columns = rng.permutation(d)[np.concatenate(distinct)]
    x = sp.csr_array((rng.exponential(size=columns.size), columns, np.arange(n + m + 1) * ROW_ENTRIES), (n + m, d))
    x.sort_indices()
    folder.mkdir(parents=True, exist_ok=True)
    sp.save_npz(folder / "x_train.npz", x[:n])
    np.save(folder / "y_train.npy", x[:n] @ rng.standard_normal(d) * PRIOR + NOISE * rng.standard_normal(n))
    sp.save_npz(folder / "x_test.npz", x[n:])


def evidence(values: Array, squares: Array, total: float, n: int) -> tuple[float, float]:
    """From the Gram matrix's eigenvalues, and the labels' squared coordinates along them."""

    def left(t: float) -> float:
        return total - squares.sum() + (squares / (1 + np.exp(t) * values)).sum()

    def cost(t: float) -> float:
        return n * np.log(left(t)) + np.log1p(np.exp(t) * values).sum()

    def slope(t: float) -> float:
        signal = np.exp(t) * values
        return (signal / (1 + signal)).sum() - n * (squares * signal / (1 + signal) ** 2).sum() / left(t)

    near = min(np.arange(-30, 5, 0.2), key=cost)
    t = brentq(slope, near - 0.2, near + 0.2)

    return np.sqrt(left(t) / n), np.sqrt(left(t) / n * np.exp(t))


def score(
    gram: Array,
    moment: Array,
    cross: Array,
    test_gram: Array | None,
    top: tuple[Array, Array],
    sds: tuple[float, float],
) -> None:
    """`gram` is of the rows if there is a `test_gram`, and else of the columns. It is overwritten."""
    (values, vectors), (noise, prior), k = top, sds, len(top[0])
    ratio = (prior / noise) ** 2
    gram[np.diag_indices_from(gram)] += 1 / ratio
    root = sl.cholesky(gram.T, lower=True, overwrite_a=True)
    z = sl.solve_triangular(root, cross, lower=True)
    mean = z.T @ sl.solve_triangular(root, moment, lower=True)
    h, modes = np.linalg.eigh(z.T @ z if test_gram is None else ratio * (test_gram - z.T @ z))
    scale = 1 if test_gram is None else np.sqrt(values)
    f = modes.T @ (cross.T @ vectors) / scale / np.sqrt(values + 1 / ratio)
    gap = (modes.T @ mean - f @ (vectors.T @ moment * scale / np.sqrt(values + 1 / ratio))) / noise
    loss = np.log1p(h) - h / (1 + h)
    kl = loss.sum() + ((f * f).sum(1) + gap**2) @ (1 / (1 + h)) - np.linalg.slogdet(np.eye(k) + f.T @ f)[1]
    print(kl / 2, loss[:-k].sum() / 2, noise, prior)


def dense(folder: Path, k: int, auto: bool) -> None:
    x, y, xs = (np.load(folder / f"{name}.npy") for name in ("x_train", "y_train", "x_test"))
    is_wide = len(x) < x.shape[1]
    gram, moment = (x @ x.T, y) if is_wide else (x.T @ x, x.T @ y)
    if auto:
        values, vectors = sl.eigh(gram, driver="evd")
        sds = evidence(values, (vectors.T @ moment) ** 2 / (1 if is_wide else values), y @ y, len(y))
        top = values[-k:], vectors[:, -k:].copy()
    else:
        sds, top = (NOISE, PRIOR), eigsh(gram, k)
    score(gram, moment, x @ xs.T if is_wide else xs.T, xs @ xs.T if is_wide else None, top, sds)


def sparse(folder: Path, k: int) -> None:
    """It never leaves the rows' own coordinates, and centres the Gram matrices rather than the rows."""
    x, xs, y = sp.load_npz(folder / "x_train.npz"), sp.load_npz(folder / "x_test.npz"), np.load(folder / "y_train.npy")
    mean, n = x.mean(0), x.shape[0]

    def centred(a: sp.csr_array, b: sp.csr_array) -> Array:
        out = (a @ b.T).toarray()
        out -= (a @ mean)[:, None]
        out -= b @ mean - mean @ mean
        return out

    used = x[:, np.unique(x.indices)]

    def times(vector: Array) -> Array:
        image = used @ (used.T @ (vector - vector.mean()))
        return image - image.mean()

    top = eigsh(LinearOperator((n, n), times, dtype=float), k)
    score(centred(x, x), y - y.mean(), centred(x, xs), centred(xs, xs), top, (NOISE, PRIOR))


if __name__ == "__main__":
    verb, place, sizes = sys.argv[1], Path(sys.argv[2]), [int(word) for word in sys.argv[3:]]
    if verb in ("fixed", "auto"):
        dense(place, sizes[0], verb == "auto")
    else:
        {"make": make, "make-sparse": make_sparse, "sparse": sparse}[verb](place, *sizes)

"""PCA's KL for every k up to K, from .npy files, with noise and prior of 1 and no standardising.

usage: curve.py make DIR N M D     writes x_train.npy, y_train.npy and x_test.npy
       curve.py numpy DIR K        the tuned peer: two Gram matrices, one pass over all k; also the floor
       curve.py sklearn DIR K      what a user writes: PCA, then BayesianRidge and predict for each k (no KL)
"""
import sys
import time
from pathlib import Path

import numpy as np
import scipy.linalg as sl


def make(folder, n, m, d):
    rng = np.random.default_rng(0)
    mix = np.linalg.qr(rng.standard_normal((d, d)))[0] / np.sqrt(np.arange(1, d + 1))[:, None]
    x = rng.standard_normal((n, d)) @ mix
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "x_train.npy", x)
    np.save(folder / "y_train.npy", x @ rng.standard_normal(d) + rng.standard_normal(n))
    np.save(folder / "x_test.npy", (rng.standard_normal((m, d)) + 0.3) @ mix)


def with_numpy(x, y, xs, top):
    gram, test, b = x.T @ x, xs.T @ xs, x.T @ y
    d = len(gram)
    basis = sl.eigh(gram, subset_by_index=(d - top, d - 1))[1][:, ::-1]
    a = gram + np.eye(d)
    h, v = sl.eigh(test, a)
    h, back = np.maximum(h, 0), v.T @ a
    root = np.linalg.cholesky(basis.T @ a @ basis)
    f = sl.solve_triangular(root, (np.sqrt(h)[:, None] * (back @ basis)).T, lower=True).T
    w = sl.solve_triangular(root, basis.T @ b, lower=True)
    gap = (np.sqrt(h) * (v.T @ b))[:, None] - np.cumsum(f * w, 1)
    loss, logdet = np.log1p(h) - h / (1 + h), 2 * np.log(np.diag(np.linalg.cholesky(np.eye(top) + f.T @ f)))
    kl = (loss.sum() + np.cumsum(1 / (1 + h) @ f**2 - logdet) + 1 / (1 + h) @ gap**2) / 2
    for k in range(1, top + 1):
        print(k, kl[k - 1], loss[: d - k].sum() / 2)


def with_sklearn(x, y, xs, top):
    # Imported here, so that the NumPy peer does not pay for it.
    from sklearn.decomposition import PCA
    from sklearn.linear_model import BayesianRidge

    pca = PCA(top).fit(x)
    z, zs = pca.transform(x), pca.transform(xs)
    for k in range(1, top + 1):
        print(k, BayesianRidge().fit(z[:, :k], y).predict(zs[:, :k], return_std=True)[1].mean())


if __name__ == "__main__":
    verb, folder, sizes = sys.argv[1], Path(sys.argv[2]), map(int, sys.argv[3:])
    start = time.perf_counter()
    if verb == "make":
        make(folder, *sizes)
    else:
        arrays = (np.load(folder / f"{name}.npy") for name in ("x_train", "y_train", "x_test"))
        {"numpy": with_numpy, "sklearn": with_sklearn}[verb](*arrays, *sizes)
    print("seconds", time.perf_counter() - start)

"""What the tests share."""

import csv
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import scipy.sparse

ROOT = Path(__file__).resolve().parents[3]
COMMAND = Path(sys.executable).parent / "subspan"


def table(n=80, d=12, seed=0):
    """Smooth, correlated columns in unequal units and far from 0, as a spectrometer gives."""
    rng = np.random.default_rng(seed)
    bands = np.exp(-((np.linspace(0, 1, d) - rng.random((4, 1))) ** 2) / 0.05)
    amounts = rng.gamma(2, size=(n, 4))
    X = (amounts @ bands + 0.05 * rng.standard_normal((n, d))) * np.geomspace(0.1, 100, d) + 50
    return X, amounts @ [1, -2, 0.5, 0] + 0.3 * rng.standard_normal(n)


def documents(n, d, seed=0):
    """Sparse rows of unit length, with a few common words and many rare ones, as TF-IDF gives."""
    rng = np.random.default_rng(seed)
    words, rows = (d ** rng.random(40 * n)).astype(int), np.repeat(np.arange(n), 40)
    X = scipy.sparse.csr_array((np.log(2.0 + words), (rows, words)), shape=(n, d))
    X = scipy.sparse.csr_array(X / np.sqrt(X.power(2).sum(1))[:, None])
    return X, X @ rng.standard_normal(d) + 0.7 * rng.standard_normal(n)


def subspan_command(*arguments, status=0, **how):
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, **how)
    assert done.returncode == status, done.stderr
    return done


def python(script, **how):
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stderr
    return done


def write(name, text):
    Path(name).write_text(textwrap.dedent(text))


def numbers(folder):
    return (Path(folder) / "results.csv").read_bytes()


def csv_rows(text):
    return list(csv.DictReader(text.splitlines()))


def gaussian_kl(mean, covariance, other_mean, other_covariance):
    gap, ratio = mean - other_mean, np.linalg.solve(other_covariance, covariance)
    distance = gap @ np.linalg.solve(other_covariance, gap)
    return (np.trace(ratio) - len(mean) + distance - np.linalg.slogdet(ratio)[1]) / 2

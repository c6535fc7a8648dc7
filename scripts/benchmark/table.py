"""Tables to time subspan on, and their peer in pandas.

usage: table.py make FILE MEGABYTES   writes a table of 100 features and the target y, with six decimals
       table.py wide DIR N D          writes x.npy and y.npy, with five factors under noise
       table.py pandas FILE           reads it, and prints its shape
       table.py agree FILE MODEL.npz  fails unless the model's feature means are the ones that pandas finds
"""
import sys

import numpy as np


def make(path, megabytes):
    rng = np.random.default_rng(0)
    with open(path, "w") as file:
        file.write(",".join([f"x{i}" for i in range(100)] + ["y"]) + "\n")
        while file.tell() < int(megabytes) * 1e6:
            np.savetxt(file, rng.standard_normal((2000, 101)), fmt="%.6f", delimiter=",")


def wide(folder, n, d):
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((int(n), 5))
    np.save(f"{folder}/x.npy", factors @ rng.standard_normal((5, int(d))) + rng.standard_normal((int(n), int(d))))
    np.save(f"{folder}/y.npy", factors.sum(1) + rng.standard_normal(int(n)))


def pandas(path):
    import pandas as pd

    table = pd.read_csv(path)
    print(*table.shape)
    return table


def agree(path, model):
    arrays = np.load(model)
    means = arrays["feature_origin"] + arrays["feature_offset"]
    np.testing.assert_allclose(means, pandas(path).mean().to_numpy()[:-1], rtol=0, atol=1e-12)


if __name__ == "__main__":
    {"make": make, "wide": wide, "pandas": pandas, "agree": agree}[sys.argv[1]](*sys.argv[2:])

"""A LeNet of 44,426 weights, trained on Fashion-MNIST (Zalando Research), from Debian's dataset-fashion-mnist."""

import gzip
import os
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

FOLDER = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
PRIOR_SD = 0.3


def images(part: str) -> tuple[Tensor, Tensor]:
    """`part` is "train" or "t10k"."""
    x = np.frombuffer(gzip.decompress((FOLDER / f"{part}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16)
    y = np.frombuffer(gzip.decompress((FOLDER / f"{part}-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8)
    return torch.from_numpy(x.reshape(-1, 1, 28, 28) / np.float32(255)), torch.from_numpy(y.astype("int64"))


def trained(x: Tensor, y: Tensor) -> nn.Sequential:
    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(4):
        for batch in torch.randperm(len(x)).split(128):
            optimiser.zero_grad()
            penalty = sum(weights.square().sum() for weights in model.parameters()) / (2 * PRIOR_SD**2 * len(x))
            (nn.functional.cross_entropy(model(x[batch]), y[batch]) + penalty).backward()
            optimiser.step()
    return model

"""The networks' part of scripts/benchmark/run.py. Each verb is one process, and prints its numbers on one line.

usage: benchmark.py make FILE       saves the trained LeNet, 200 turned test digits and 200 more as the reference
       benchmark.py subspan FILE    optimal-reference at k = 20, fitted and predicted: its NLL and seconds
       benchmark.py ella FILE       the same by laplace-torch's Nyström method (ELLA)
       benchmark.py resnet          compares three projections on a pretrained ResNet-18: their kl, the floor, seconds
"""

import sys
import time

import lenet
import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

K = 20


def make(file: str) -> None:
    x, y = lenet.digits()
    train = x[: lenet.TRAINING_DIGITS].clone(), y[: lenet.TRAINING_DIGITS].clone()
    torch.save((lenet.trained(*train), train, lenet.turned(x[-200:]), y[-200:], lenet.turned(x[-400:-200])), file)


def by_subspan(file: str) -> None:
    from subspan.torch import Network

    model, train, x_test, y_test, reference = torch.load(file, weights_only=False)
    start = time.perf_counter()
    network = Network(model, train, "classification", prior_sd=lenet.PRIOR_SD)
    probabilities = network.fit("optimal-reference", K, reference=reference).predict(x_test).probabilities
    print(-np.log(probabilities[range(len(y_test)), y_test]).mean(), time.perf_counter() - start)


def by_ella(file: str) -> None:
    laplace = lenet.laplace_class()
    model, train, x_test, y_test, _ = torch.load(file, weights_only=False)
    start = time.perf_counter()
    settings = {"subsample_size": len(train[0]), "n_eigenvalues": K, "prior_precision": lenet.PRIOR_SD**-2}
    posterior = laplace(model, "classification", "all", "gp", functional_approximation="nystrom", **settings)
    posterior.fit(DataLoader(TensorDataset(*train), batch_size=100))
    print(float(torch.nn.functional.nll_loss(posterior(x_test).log(), y_test)), time.perf_counter() - start)


def resnet() -> None:
    """Its new head tells even digits from odd. The test digits are turned."""
    import timm

    from subspan.torch import Network

    torch.manual_seed(0)
    model, (digits, labels) = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=2), lenet.digits()
    x, x_test = (
        torch.nn.functional.interpolate(images, 64, mode="bilinear").expand(-1, 3, -1, -1) * 4 - 2
        for images in (digits[:200], lenet.turned(digits[-100:]))
    )
    with torch.no_grad():
        features = model.eval().forward_head(model.forward_features(x), pre_logits=True)
    optimiser = torch.optim.Adam(model.fc.parameters(), 1e-2, weight_decay=1e-2)
    for _ in range(300):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model.fc(features), labels[:200] % 2).backward()
        optimiser.step()
    start = time.perf_counter()
    network = Network(model, (x, labels[:200] % 2), "classification", prior_sd=0.01)
    results = network.compare(x_test, labels[-100:] % 2, k=10, projections=["pca", "gaussian", "optimal"])
    kls = [results.value(name, "kl") for name in results.projections]
    print(*kls, results.value("pca", "kl_floor"), time.perf_counter() - start)


if __name__ == "__main__":
    {"make": make, "subspan": by_subspan, "ella": by_ella, "resnet": resnet}[sys.argv[1]](*sys.argv[2:])

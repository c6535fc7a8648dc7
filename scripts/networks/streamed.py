"""The part of scripts/benchmark/run.py for `subspan.torch.fit`. Each verb is one process, and prints one line.

usage: streamed.py digits FILE        on benchmark.py's LeNet: the kl at k = 1,000, and Kronecker Laplace's
       streamed.py make FOLDER        trains the Fashion-MNIST network; prints the megabytes of its data
       streamed.py fit FOLDER K N     fits on the first N images, with the defaults if K is "default": the NLL, and the
                                      seconds of a prediction among 2,000, of one alone, and of the fit
       streamed.py peer FOLDER        the same for laplace-torch's Kronecker posterior, on all the images
       streamed.py audit FOLDER       audits ten images for the default k: its passes, its gap, and seconds
       streamed.py closeness FOLDER K the kl_pointwise against that audit of the default, of k = K, and of the peer
       streamed.py resnet             fits all of a pretrained ResNet-18: the NLL, the network's own, and seconds
       streamed.py head FOLDER        the last layer: subspan's and then laplace-torch's NLL and five times, in seconds
       streamed.py text               DistilBERT's head: the seconds of one prediction, and of one forward pass
"""

import itertools
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

import fashion
import lenet
import numpy as np
import torch
from numpy.typing import NDArray
from peer import joint_predictive
from scores import kl_pointwise
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

AUDITED = 10
SCORED = 100


def loader(x: Tensor, y: Tensor) -> DataLoader[Any]:
    return DataLoader(TensorDataset(x, y), batch_size=250)


def kronecker_laplace(model: nn.Module, x: Tensor, y: Tensor, prior_sd: float) -> Any:
    posterior = lenet.laplace_class()(model, "classification", "all", "kron", prior_precision=prior_sd**-2)
    posterior.fit(loader(x, y))
    return posterior


def nll(probabilities: Any, y: Tensor) -> float:
    return float(-np.log(np.asarray(probabilities)[range(len(y)), y]).mean())


def seconds_each(predict: Callable[[Tensor], object], x: Tensor, sizes: tuple[int, ...]) -> float:
    """At the best of these batch sizes."""

    def timed(size: int) -> float:
        start = time.perf_counter()
        for batch in x.split(size):
            predict(batch)
        return (time.perf_counter() - start) / len(x)

    return min(map(timed, sizes))


def digits(file: str) -> None:
    from subspan.torch import Network, fit

    model, train, x_test, *_ = torch.load(file, weights_only=False)
    posterior = fit(model, train, "classification", k=1000, prior_sd=lenet.PRIOR_SD)
    mean, covariance = joint_predictive(kronecker_laplace(model, *train, lenet.PRIOR_SD), x_test)
    network = Network(model, train, "classification", prior_sd=lenet.PRIOR_SD)
    rivals = {"subspan": posterior, "peer": (mean, covariance)}
    results = network.compare(x_test, k=1000, projections="kronecker", against=rivals)
    print(*(results.value(name, "kl") for name in (*rivals, "kronecker")), results.value("kronecker", "kl_floor"))


def make(folder: str) -> None:
    (x, y), (x_test, y_test) = fashion.images("train"), fashion.images("t10k")
    torch.save((fashion.trained(x, y), x, y, x_test[:2000].clone(), y_test[:SCORED]), Path(folder, "fashion.pt"))
    print(x.nbytes / 1e6)


def problem(folder: str) -> Any:
    return torch.load(Path(folder, "fashion.pt"), weights_only=False)


def by_subspan(folder: str, k: str, count: str) -> None:
    from subspan.torch import fit

    model, x, y, x_test, y_test = problem(folder)
    start = time.perf_counter()
    train = loader(x[: int(count)], y[: int(count)])
    settings = {} if k == "default" else {"k": int(k), "prior_sd": fashion.PRIOR_SD}
    posterior = fit(model, train, "classification", **settings)
    seconds = time.perf_counter() - start
    # Every posterior is compared with the exact one at the peer's prior.
    (posterior if settings else posterior.with_sds(prior_sd=fashion.PRIOR_SD)).save(Path(folder, f"{k}-{count}.npz"))

    def predict(batch: Tensor) -> Any:
        return posterior.predict(batch).probabilities

    test_nll = nll(predict(x_test[:SCORED]), y_test)
    print(test_nll, seconds_each(predict, x_test, (2000,)), seconds_each(predict, x_test[:SCORED], (1,)), seconds)


def by_peer(folder: str) -> None:
    model, x, y, x_test, y_test = problem(folder)
    lenet.laplace_class()
    start = time.perf_counter()
    posterior = kronecker_laplace(model, x, y, fashion.PRIOR_SD)
    seconds = time.perf_counter() - start
    np.save(
        Path(folder, "peer.npy"), posterior._glm_predictive_distribution(x_test[:AUDITED])[1].detach().double().numpy()
    )
    test_nll = nll(torch.cat([posterior(batch) for batch in x_test[:SCORED].split(4)]), y_test)
    print(test_nll, *(seconds_each(posterior, x_test[:SCORED], sizes) for sizes in ((1, 4, 10), (1,))), seconds)


def audit(folder: str) -> None:
    """It fits afresh, so that an earlier version can run it too."""
    from subspan.torch import fit

    model, x, y, x_test, _ = problem(folder)
    posterior = fit(model, loader(x, y), "classification", prior_sd=fashion.PRIOR_SD)
    start = time.perf_counter()
    found = posterior.audit(loader(x, y), x_test[:AUDITED])
    seconds = time.perf_counter() - start
    np.save(Path(folder, "exact.npy"), found.lower)
    print(found.passes, found.gap, seconds)


def closeness(folder: str, k: str) -> None:
    from subspan.torch import load

    model, x, _, x_test, _ = problem(folder)
    posteriors = [load(Path(folder, f"{size}-{len(x)}.npz"), model) for size in ("default", k)]
    covariances = [
        *(each.predict(x_test[:AUDITED]).covariance for each in posteriors),
        np.load(Path(folder, "peer.npy")),
    ]
    print(*(kl_pointwise(covariance, np.load(Path(folder, "exact.npy"))).mean() for covariance in covariances))


def resnet() -> None:
    """Its new head is trained on the features of 2,000 Fashion-MNIST images, padded to 32 × 32."""
    import timm

    from subspan.torch import fit

    torch.manual_seed(0)
    model, (images, labels) = (
        timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=10),
        fashion.images("t10k"),
    )
    x, y = nn.functional.pad(images[:2100], (2, 2, 2, 2)).expand(-1, 3, -1, -1) * 4 - 2, labels[:2100]
    model.eval()
    with torch.no_grad():
        features = torch.cat([model.forward_head(model.forward_features(batch), True) for batch in x.split(100)])
    optimiser = torch.optim.Adam(model.fc.parameters(), 1e-2, weight_decay=1e-3)
    for _ in range(300):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model.fc(features[:2000]), y[:2000]).backward()
        optimiser.step()
    start = time.perf_counter()
    posterior = fit(model, loader(x[:2000], y[:2000]), "classification", prior_sd=0.001)
    seconds = time.perf_counter() - start
    bare = model.fc(features[2000:]).softmax(1).detach()
    print(nll(posterior.predict(x[2000:]).probabilities, y[2000:]), nll(bare, y[2000:]), seconds)


def median_seconds(calls: list[Callable[[], object]], repeats: int) -> NDArray[np.float64]:
    """They run in turn."""
    return np.median([[timeit(call, number=1) for call in calls] for _ in range(repeats)], axis=0)


def head(folder: str) -> None:
    from subspan.torch import fit

    model, x, y, x_test, y_test = problem(folder)
    peer, found = lenet.laplace_class()(model, "classification", prior_precision=fashion.PRIOR_SD**-2), []

    def fit_head() -> None:
        found.append(fit(model, loader(x, y), "classification", parameters="11", prior_sd=fashion.PRIOR_SD))

    def by_posterior(batch: Tensor, link: str) -> Any:
        return found[0].predict(batch, link=link).probabilities

    def by_laplace(batch: Tensor, link: str) -> Any:
        return peer(batch, link_approx=link, n_samples=1024)

    fits = median_seconds([fit_head, lambda: peer.fit(loader(x, y))], 3)
    figures = [[nll(predict(x_test[:SCORED], "probit"), y_test) for predict in (by_posterior, by_laplace)], fits]
    for link, size in itertools.product(("probit", "mc"), (1, 256)):
        figures.append(
            median_seconds([partial(predict, x_test[:size], link) for predict in (by_posterior, by_laplace)], 50)
        )
    print(*np.transpose(figures).ravel())


def text() -> None:
    from transformers import AutoModelForSequenceClassification

    from subspan.torch import fit

    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained("distilbert/distilbert-base-uncased").eval()
    train = {"input_ids": torch.randint(1000, 30000, (64, 32)), "labels": torch.arange(64) % 2}
    posterior = fit(model, [train], "classification", parameters="classifier", prior_sd=0.1)
    one = {"input_ids": train["input_ids"][:1]}
    with torch.no_grad():
        print(*median_seconds([lambda: posterior.predict(one).probabilities, lambda: model(**one)], 50))


if __name__ == "__main__":
    verbs = {"digits": digits, "make": make, "fit": by_subspan, "peer": by_peer, "audit": audit, "resnet": resnet}
    verbs |= {"closeness": closeness, "head": head, "text": text}
    verbs[sys.argv[1]](*sys.argv[2:])

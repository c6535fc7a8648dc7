"""How good a posterior's predictions are, beside the network's own and beside a peer that has held-out labels.

usage: calibration.py habits DATA CACHE   the 60 networks of habits.py: each method's mean scores
       calibration.py fashion FOLDER      streamed.py's LeNet on all of Fashion-MNIST: each method's NLL
       calibration.py reviews FILE        a LoRA fine-tune of MiniLM on 320 reviews of a CSV file: likewise

The peer is temperature scaling, or for a regression the held-out RMSE as a constant sd. The 60 networks also get
laplace-torch's default posterior. Each verb prints JSON.
"""

import copy
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fashion
import habits
import lenet
import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

import subspan.torch as st

Array = NDArray[np.float64]
Predict = Callable[[Any], Any]
"""From inputs to log probabilities, or to a mean and an sd."""


def nll(logs: Array, labels: Tensor) -> float:
    return float(-logs[np.arange(len(labels)), labels.numpy()].mean())


def outputs(model: nn.Module, x: Any) -> Array:
    with torch.no_grad():
        return (model(**x).logits if isinstance(x, dict) else model(x)).double().numpy()


def classifiers(model: nn.Module, train: Any, validation: tuple[Any, Tensor]) -> dict[str, Predict]:
    held = outputs(model, validation[0])
    best = minimize_scalar(lambda log: nll(log_softmax(held / np.exp(log), 1), validation[1]), bounds=(-3, 3)).x
    posterior = st.fit(model, train, "classification")
    tuned = posterior.tuned(validation)
    return {
        "alone": lambda x: log_softmax(outputs(model, x), 1),
        "peer": lambda x: log_softmax(outputs(model, x) / np.exp(best), 1),
        "default": lambda x: np.log(posterior.predict(x).probabilities.clip(1e-300)),
        "tuned": lambda x: np.log(tuned.predict(x).probabilities.clip(1e-300)),
    }


def regressions(model: nn.Module, train: habits.Examples, validation: habits.Examples) -> dict[str, Predict]:
    rmse = np.sqrt(np.mean((outputs(model, validation[0]) - validation[1].numpy()) ** 2))
    posterior = st.fit(model, train, "regression")
    tuned = posterior.tuned(validation)
    return {
        "peer": lambda x: (outputs(model, x), rmse),
        "default": lambda x: (outputs(model, x), posterior.predict(x).sd),
        "tuned": lambda x: (outputs(model, x), tuned.predict(x).sd),
    }


def laplace_default(network: habits.Trained) -> Predict:
    """Its last layer's Kronecker posterior, with the prior of greatest evidence. A regression's noise sd stays at 1."""
    posterior = lenet.laplace_class()(copy.deepcopy(network.model), network.likelihood)
    posterior.fit(DataLoader(TensorDataset(*network.train), 250))
    posterior.optimize_prior_precision()

    def predict(inputs: Tensor) -> Any:
        if network.likelihood == "classification":
            return posterior(inputs).double().clamp(min=1e-300).log().numpy()
        mean, covariance = posterior(inputs)
        return mean.double().numpy(), np.sqrt(covariance[:, 0].double().numpy() + float(posterior.sigma_noise) ** 2)

    return predict


def regression_scores(predict: Predict, network: habits.Trained) -> dict[str, float]:
    scores = {}
    for prefix, (x, y) in (("", network.test), ("shifted ", network.shifted)):
        mean, sd = predict(x)
        errors = (y.numpy() - mean) / sd
        scores[f"{prefix}nll"] = np.mean(np.log(2 * np.pi * sd**2) + errors**2) / 2
        scores[f"{prefix}coverage"] = np.mean(abs(errors) < 1.96)
    return scores


def class_scores(predict: Predict, network: habits.Trained) -> dict[str, float]:
    (x, y), (shifted_x, shifted_y) = network.test, network.shifted
    logs, shifted = predict(x), predict(shifted_x)
    classes = np.r_[outputs(network.model, x), outputs(network.model, shifted_x)].argmax(1)
    scores = {"nll": nll(logs, y), "shifted nll": nll(shifted, shifted_y)}
    scores["changed classes"] = float((np.r_[logs, shifted].argmax(1) != classes).sum())
    if network.unfamiliar:
        both = np.r_[logs, predict(network.unfamiliar[0])]
        scores["auroc"] = roc_auc_score(np.arange(len(both)) >= len(logs), -(np.exp(both) * both).sum(1))
    return scores


def scores_by_method(network: habits.Trained) -> dict[str, dict[str, float]]:
    is_regression = network.likelihood == "regression"
    methods, score = (regressions, regression_scores) if is_regression else (classifiers, class_scores)
    predictors = methods(network.model, network.train, network.validation) | {"laplace": laplace_default(network)}
    return {name: score(predict, network) for name, predict in predictors.items()}


def of_habits(data: str, cache: str) -> dict[str, Any]:
    found: dict[str, dict[tuple[str, str], dict[str, float]]] = {"regression": {}, "classification": {}}
    for label, network in habits.networks(Path(data), Path(cache)):
        for name, scores in scores_by_method(network).items():
            found[network.likelihood][name, label] = scores
    numbers, classes = (pd.DataFrame(scores).T for scores in found.values())
    of_numbers, of_classes = (table.groupby(level=0).mean() for table in (numbers, classes))
    of_numbers["least coverage"] = numbers["coverage"].groupby(level=0).min()
    of_classes["worst loss"] = classes["nll"].unstack(0).sub(classes["nll"]["alone"], axis=0).max()
    return {"regression": of_numbers.T.to_dict(), "classification": of_classes.T.to_dict()}


def of_fashion(folder: str) -> dict[str, float]:
    """Of the 10,000 test images, the first 2,000 are held out and the next 2,000 are scored."""
    (model, x, y, *_), (images, labels) = (
        torch.load(Path(folder, "fashion.pt"), weights_only=False),
        fashion.images("t10k"),
    )
    methods = classifiers(model, (x, y), (images[:2000], labels[:2000]))
    return {name: nll(predict(images[2000:4000]), labels[2000:4000]) for name, predict in methods.items()}


def of_reviews(file: str) -> dict[str, float]:
    """Each review is cut to 48 tokens. 200 more are held out, and 600 are scored."""
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    name, reviews = "sentence-transformers/all-MiniLM-L6-v2", pd.read_csv(file).sample(1120, random_state=0)
    tokens = AutoTokenizer.from_pretrained(name)(
        list(reviews["text"]), padding=True, truncation=True, max_length=48, return_tensors="pt"
    )
    labels = torch.tensor(pd.factorize(reviews["label"], sort=True)[0])

    def part(rows: Any) -> tuple[dict[str, Tensor], Tensor]:
        return {key: tokens[key][rows] for key in ("input_ids", "attention_mask")}, labels[rows]

    torch.manual_seed(0)
    config = LoraConfig(task_type="SEQ_CLS", r=4, lora_alpha=16, target_modules=["query", "value"])
    model = get_peft_model(AutoModelForSequenceClassification.from_pretrained(name), config).train()
    optimiser = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], 2e-3)
    for _ in range(8):
        for x, y in map(part, torch.randperm(320).split(16)):
            optimiser.zero_grad()
            model(**x, labels=y).loss.backward()
            optimiser.step()
    methods, (x, y) = classifiers(model.eval(), part(slice(320)), part(slice(320, 520))), part(slice(520, None))
    return {name: nll(predict(x), y) for name, predict in methods.items()}


if __name__ == "__main__":
    print(json.dumps({"habits": of_habits, "fashion": of_fashion, "reviews": of_reviews}[sys.argv[1]](*sys.argv[2:])))

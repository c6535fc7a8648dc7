"""Networks whose outputs have positions: what a fit and a prediction cost, and how good the predictions are.

usage: positions.py words FILE    distilgpt2 with LoRA, on the next token of 500 reviews from a CSV file
       positions.py names FILE    the head and last block of bert-base-NER, on 300 of their sentences, model-labelled
       positions.py pixels        a small U-Net that segments 2,000 noisy Fashion-MNIST images

Each verb prints JSON. Temperature scaling gets held-out labels, and the default posterior none.
"""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import fashion
import habits
import pandas as pd
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn
from torch.nn import functional

import subspan.torch as st

Examples = dict[str, Tensor]
"""The inputs by name, and the "labels"."""

DRAWS = 32


def batches(examples: Examples, size: int) -> Iterator[Examples]:
    for parts in zip(*(value.split(size) for value in examples.values()), strict=True):
        yield dict(zip(examples, parts, strict=True))


def part(examples: Examples, start: int, stop: int) -> Examples:
    return {key: value[start:stop] for key, value in examples.items()}


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


@dataclass
class Task:
    model: nn.Module
    likelihood: st.Likelihood
    batch_size: int
    aligned: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
    """Gives the outputs with their classes last, and the labels that they predict."""

    def logits(self, batch: Examples) -> Tensor:
        returned = self.model(**{key: value for key, value in batch.items() if key != "labels"})
        return getattr(returned, "logits", returned)

    def nll(self, logits: Tensor, labels: Tensor) -> Tensor:
        logits, labels = self.aligned(logits, labels)
        return functional.cross_entropy(logits.flatten(0, -2), labels.flatten())

    def train(self, examples: Examples, epochs: int, rate: float) -> float:
        """Gives the quickest epoch's seconds. Dropout is off, which only makes an epoch quicker."""
        optimiser = torch.optim.AdamW([weight for weight in self.model.parameters() if weight.requires_grad], rate)

        def epoch() -> None:
            for batch in batches(examples, self.batch_size):
                optimiser.zero_grad()
                self.nll(self.logits(batch), batch["labels"]).backward()
                optimiser.step()

        self.model.eval()
        return min(timed(epoch)[1] for _ in range(epochs))

    @torch.no_grad()
    def all_logits(self, examples: Examples) -> Tensor:
        return torch.cat([self.logits(batch) for batch in batches(examples, self.batch_size)])

    def measured(self, train: Examples, epoch: float, held_out: Examples | None, **tests: Examples) -> dict[str, Any]:
        """With `held_out` examples, it also scores each of the `tests`."""
        posterior, seconds = timed(lambda: st.fit(self.model, list(batches(train, self.batch_size)), self.likelihood))
        found = {"k": posterior.k, "rows": posterior.rows, "seconds": seconds, "epochs": seconds / epoch}
        if held_out:
            logits, labels = self.all_logits(held_out), held_out["labels"]
            scale = minimize_scalar(lambda scale: float(self.nll(logits / scale, labels)), bounds=(0.2, 5)).x
        forwards = []
        for name, test in tests.items():
            prediction, seconds = timed(lambda test=test: posterior.predict(test, draws=DRAWS))
            logits, forward = min(
                (timed(lambda test=test: self.all_logits(test)) for _ in range(3)), key=lambda run: run[1]
            )
            forwards.append(seconds / DRAWS / forward)
            if held_out:
                methods = {
                    "alone": logits,
                    "peer": logits / scale,
                    "default": torch.tensor(prediction.probabilities).log(),
                }
                found[name] = {method: float(self.nll(each, test["labels"])) for method, each in methods.items()}
            del prediction
        return found | {"forwards": max(forwards), "temperature": posterior.temperature}


def reviews(file: str, count: int) -> list[str]:
    texts = pd.read_csv(file)["text"].str.replace("<br />", " ")
    return list(texts[texts.str.len() > 400].sample(count, random_state=0))


def words(file: str, count: str = "500") -> dict[str, Any]:
    """The shift is to reviews in capitals."""
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name, texts = "distilbert/distilgpt2", reviews(file, 64 + int(count))
    texts[48:64] = map(str.upper, texts[48:64])
    tokens = dict(AutoTokenizer.from_pretrained(name)(texts, truncation=True, max_length=32, return_tensors="pt"))
    examples = tokens | {"labels": tokens["input_ids"]}
    config = LoraConfig(task_type="CAUSAL_LM", r=4, lora_alpha=16, target_modules=["c_attn"], fan_in_fan_out=True)
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(name), config)
    task = Task(model, st.NextToken(), 10, lambda logits, labels: (logits[:, :-1], labels[:, 1:]))
    train, held_out, plain, shifted = (
        part(examples, *ends) for ends in ((64, len(texts)), (0, 32), (32, 48), (48, 64))
    )
    return task.measured(train, task.train(train, 2, 2e-3), held_out, plain=plain, shifted=shifted)


def names(file: str, count: str = "300") -> dict[str, Any]:
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    name = "dslim/bert-base-NER"
    sentences = [re.split(r"(?<=[.!?]) ", text)[0] for text in reviews(file, 32 + int(count))]
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForTokenClassification.from_pretrained(name)
    examples = dict(tokenizer(sentences, padding=True, truncation=True, max_length=24, return_tensors="pt"))
    model.eval().requires_grad_(False)
    for layer in (model.classifier, model.bert.encoder.layer[-1]):
        layer.requires_grad_(True)
    task = Task(model, st.Classification(), 16, lambda logits, labels: (logits, labels))
    examples["labels"] = task.all_logits(examples).argmax(2).masked_fill(examples["attention_mask"] == 0, -100)
    train = part(examples, 32, len(sentences))
    # At a rate of 0, the epoch is timed and the model stays the published one.
    return task.measured(train, task.train(train, 1, 0), None, plain=part(examples, 0, 32))


class UNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> nn.Module:
            first, second = nn.Conv2d(inputs, outputs, 3, padding=1), nn.Conv2d(outputs, outputs, 3, padding=1)
            return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())

        self.down = nn.ModuleList([block(1, 8), block(8, 16), block(16, 32)])
        self.widen = nn.ModuleList([nn.ConvTranspose2d(32, 16, 2, 2), nn.ConvTranspose2d(16, 8, 2, 2)])
        self.up, self.head = nn.ModuleList([block(32, 16), block(16, 8)]), nn.Conv2d(8, classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        levels = [self.down[0](images)]
        for block in self.down[1:]:
            levels.append(block(functional.max_pool2d(levels[-1], 2)))
        features = levels.pop()
        for widen, block in zip(self.widen, self.up, strict=True):
            features = block(torch.cat([widen(features), levels.pop()], 1))
        return self.head(features)


def pixels() -> dict[str, Any]:
    """A pixel is background, clothing, a shoe or a bag. The shift turns the images by 30°."""
    images, garments = (each[:2900] for each in fashion.images("t10k"))
    images = torch.cat([images[:2600], habits.turned(images[2600:])])
    kinds = torch.tensor([1, 1, 1, 1, 1, 2, 1, 2, 3, 2])[garments]
    examples = {
        "images": images + 0.3 * torch.randn_like(images),
        "labels": (images[:, 0] > 0.1) * kinds[:, None, None],
    }
    task = Task(UNet(4), st.Classification(class_axis=1), 32, lambda logits, labels: (logits.movedim(1, -1), labels))
    train, held_out, plain, shifted = (
        part(examples, *ends) for ends in ((0, 2000), (2000, 2300), (2300, 2600), (2600, 2900))
    )
    return task.measured(train, task.train(train, 15, 3e-3), held_out, plain=plain, shifted=shifted)


if __name__ == "__main__":
    torch.manual_seed(0)
    found = {"words": words, "names": names, "pixels": pixels}[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(found))

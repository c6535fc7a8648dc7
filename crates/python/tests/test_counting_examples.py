"""Every example counts once, however it is loaded, ordered or repeated."""

import numpy as np
import pytest
import torch
from networks import close, mlp, vectors
from torch import nn
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    IterableDataset,
    SubsetRandomSampler,
    TensorDataset,
    WeightedRandomSampler,
)

import subspan
import subspan.torch as st
from subspan.torch._data import sample as _sample

SDS = {"noise_sd": 0.5, "prior_sd": 0.8}


class Stream(IterableDataset):
    def __init__(self, data):
        self.data = data

    def __iter__(self):
        return (self.data[index] for index in range(len(self.data)))


class Doubling(DataLoader):
    def __iter__(self):
        return ((2 * x, y) for x, y in super().__iter__())


class Overlong(Stream):
    """As a stream is whose workers each give all of it."""

    def __len__(self):
        return len(self.data) // 2


@pytest.mark.parametrize("make", [st.fit, st.Network])
def test_a_loader_that_drops_its_last_batch_loses_no_example(make):
    model, data = mlp().double(), TensorDataset(vectors(50), torch.randn(50, 3))
    for loader, count in (
        (DataLoader(data, 16, shuffle=True, drop_last=True), 50),
        (DataLoader(Stream(data), 16, drop_last=True), 50),
        (DataLoader(data, None, sampler=BatchSampler(range(50), 16, drop_last=True)), 50),
        (Doubling(TensorDataset(data.tensors[0] / 2, data.tensors[1]), 16, drop_last=True), 50),
        (DataLoader(data, 16, sampler=SubsetRandomSampler(range(30)), drop_last=True), 30),
    ):
        expected = make(model, data[:count], "regression", **SDS).log_evidence
        assert make(model, loader, "regression", **SDS).log_evidence == pytest.approx(expected, 1e-10)


def test_a_loader_that_cannot_be_mended_has_its_count_named():
    data = TensorDataset(vectors(50), torch.randn(50, 3))
    with pytest.warns(subspan.SubspanWarning, match="gave 40 examples, but its data set has 50"):
        st.fit(mlp(), DataLoader(data, batch_sampler=[range(20), range(20, 40)]), "regression")
    with pytest.warns(subspan.SubspanWarning, match="gave 50 examples, but its data set has 25"):
        st.fit(mlp(), DataLoader(Overlong(data), 8), "regression")
    with pytest.warns(subspan.SubspanWarning, match="its 70 draws count as the examples") as caught:
        st.fit(mlp(), DataLoader(data, 8, sampler=WeightedRandomSampler([1] * 50, 70)), "regression")
    assert {warning.filename for warning in caught if warning.category is subspan.SubspanWarning} == {__file__}


@pytest.mark.parametrize("most", [20, 100])
@pytest.mark.parametrize("likelihood", ["regression", "classification"])
def test_the_order_of_repeated_examples_changes_nothing(likelihood, most, monkeypatch):
    monkeypatch.setattr(_sample, "MOST_SAMPLED", most)
    model, x = mlp().double(), vectors(40)[torch.randint(40, (400,))]
    y = torch.randn(400, 3) if likelihood == "regression" else torch.randint(3, (400,))
    given, by_value = (
        st.fit(model, (x[order], y[order]), likelihood, k=7) for order in (range(400), x[:, 0].argsort())
    )
    close(by_value.predict(x[:9]).covariance, given.predict(x[:9]).covariance)
    assert by_value.temperature == pytest.approx(given.temperature)


def test_copies_weigh_in_the_sample_as_distinct_examples_would():
    model, x = mlp().double(), vectors(12).double()[torch.randint(12, (90,))]
    train = [(inputs, torch.zeros(90, 3)) for inputs in (x, x + 1e-12 * vectors(90))]
    close(*(st.fit(model, each, "regression", k=7, **SDS).predict(x[:9]).covariance for each in train))


def test_each_copy_of_an_example_gets_random_rows_of_its_own():
    model, x, y = nn.Linear(4, 30).double(), vectors(3).repeat(400, 1), torch.randint(30, (1200,))
    centring = np.eye(30) - 1 / 30
    expected = centring @ st.fit(model, (x, y), "classification", prior_sd=1).predict(x[:3]).covariance @ centring
    found = st.fit(model, (x, y), "classification", prior_sd=1, rows=8).predict(x[:3]).covariance
    close(centring @ found @ centring, expected, 0.15)


def test_a_loaders_own_batch_is_a_pair_or_is_refused():
    x, y = vectors(16), torch.randn(16, 3)
    st.fit(model := mlp(), (x, y), "regression", **SDS).save("posterior.npz")
    expected = st.load("posterior.npz", model).conditioned((x, y)).log_evidence
    assert st.load("posterior.npz", model).conditioned([x, y]).log_evidence == expected
    alike = st.fit(mlp(4), (x, x), "regression", **SDS)
    for call in (alike.conditioned, alike.predict):
        with pytest.raises(subspan.InputError, match="inputs and labels or two batches"):
            call([x, x])
    assert len(alike.predict([x, x[:5]]).mean) == 21

"""What a fit and a prediction say of rows that are unlike the rest, and that they say nothing of ordinary ones."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.model_selection import KFold
from support import ROOT, table

import subspan
from subspan.sklearn import SubspaceRegressorCV

PUBLIC = ROOT.parent / "shared/data"


def said_by(work):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        work()
    return [str(warning.message) for warning in said]


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("k", ["best", 3])
def test_predictions_for_another_instrument_are_warned_of(form, k):
    X, y = table(260, 30)
    model = SubspaceRegressorCV(k=k).fit(X[:200], y[:200])
    foreign = form(X[200:] + X.std(0) * np.resize([1, -1], 30))
    for apply in model.predict, model.interval, model.model_.predict:
        apply(form(X[200:]))
        with pytest.warns(subspan.SubspanWarning, match="60 of 60 rows lie outside"):
            apply(foreign)
    assert model.diagnose(foreign).outside.all()


@pytest.mark.parametrize("n", [8, 20, 100])
def test_usual_rows_are_not_even_if_few_rows_gave_the_limits(n):
    for seed in range(40):
        X, y = table(n + 1000, 12, seed)
        said = said_by(lambda X=X, y=y: subspan.fit(X[:n], y[:n]).predict(X[n:]))
        assert not said, (seed, said)


def test_the_limits_suit_a_long_table_whose_rows_alternate():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((140_000, 4)) * np.resize([1, 1, 3], 140_000)[:, None]
    assert 0.02 < subspan.fit(X, X[:, 0] + rng.standard_normal(len(X))).diagnose(X).outside.mean() < 0.06


def test_a_new_level_is_outside_only_where_new_levels_are_rare():
    rng = np.random.default_rng(0)
    shop = [f"s{code}" for code in rng.zipf(1.2, 1000)]
    X = pd.DataFrame({"x": rng.standard_normal(1000), "shop": shop, "site": rng.choice(["north", "south"], 1000)})
    subspan.fit(X[:400], X["x"][:400] + rng.standard_normal(400), categorical="shop").save("m.npz")
    model, new = subspan.load_model("m.npz"), X[400:]
    assert (~new["shop"].isin(shop[:400])).mean() > 0.25 and model.diagnose(new).outside.mean() < 0.1
    with pytest.warns(subspan.SubspanWarning, match="never saw"):
        assert model.diagnose(new.assign(site="east")).outside.all()


@pytest.mark.parametrize(("n", "d"), [(20, 5), (50, 200), (3000, 12)])
@pytest.mark.parametrize("factor", [10, 0.1, -1])
def test_a_slip_in_a_label_is_named(n, d, factor):
    X, y = table(n, d)
    y += 200
    y[3] *= factor
    said = said_by(lambda: subspan.fit(X, y))
    assert [own.split(":")[0] for own in said if "spoil" in own] == ["y, row 4 (y[3])"]


def test_so_is_one_that_only_its_features_show():
    X, _ = table(300, 8)
    y = X[:, 7] + np.random.default_rng(0).standard_normal(300)
    y[np.argmin(y[:50])] = y.max()
    with pytest.warns(subspan.SubspanWarning, match=r"y\[\d+\].* from what its features predict"):
        subspan.fit(X, y)


@pytest.mark.parametrize("columns", [slice(None), 5])
@pytest.mark.parametrize("rows", [[0], [7, 30]])
def test_a_row_in_other_units_is_named(rows, columns):
    X, y = table(60, 20)
    X[rows, columns] *= 1000
    said = said_by(lambda: subspan.fit(X, y, k=3))
    assert [own.split(":")[0] for own in said if "spoil" in own] == [f"X, row {row + 1} (X[{row}])" for row in rows]


def test_a_far_label_without_a_name_is_called_as_the_model_calls_it():
    X, y = table(60, 5)
    y[7] = 1e6
    assert "the label 1000000 in column y1 lies" in " ".join(said_by(lambda: subspan.fit(X, y)))


def test_long_tails_and_rare_flags_are_no_slips():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.lognormal(0, 0.8, (500, 5)), rng.random((500, 10)) < 0.004, rng.poisson(0.05, (500, 5))]
        subspan.fit(X, X[:, 0] + rng.standard_t(6, 500))


@pytest.mark.parametrize("k", ["best", "auto", 3])
def test_columns_that_give_the_label_away_are_warned_of(k):
    X = np.random.default_rng(0).integers(0, 3000, (200, 8))
    with pytest.warns(subspan.SubspanWarning, match="give the label away"):
        subspan.fit(X, X[:, 0] + X[:, 1], k=k)


@pytest.mark.parametrize("k", ["best", 5])
@pytest.mark.parametrize("copies", [1, 3])
def test_more_features_than_rows_are_no_such_leak(k, copies):
    rng = np.random.default_rng(0)
    X = np.tile(rng.standard_normal((30, 60)) * 0.9 ** np.arange(60), (copies, 1))
    model = subspan.fit(X, X.sum(1), k=k, preprocess="center")
    assert "label away" not in " ".join(model.notes)


def test_levels_that_differ_only_in_case_or_spaces_are_named():
    X, y = table(60, 3)
    frame = pd.DataFrame(X).assign(variety=["Spelt", "hard  red"] + ["spelt", "hard red"] * 29)
    (said,) = said_by(lambda: subspan.fit(frame, y))
    assert '"Spelt" (1 row) and "spelt" (29 rows)' in said and '"hard  red" (1 row) and "hard red"' in said


def test_groups_that_interleave_in_time_are_warned_of():
    X, y = table(120, 4)
    subspan.fit(X, y, ordered=True, groups=np.arange(120) // 10)
    assert "only the first 9 of 120 rows train" in " ".join(
        said_by(lambda: subspan.fit(X, y, k=1, ordered=True, groups=np.arange(120) % 12))
    )


def public_tables():
    def read(name, **how):
        return pd.read_csv(PUBLIC / name, **how)

    for instrument in "m5", "mp5":
        yield read(f"corn_{instrument}spec.csv"), read("corn_propvals.csv")
    meats, concrete, days = read("meats.csv", index_col=0), read("Concrete_Data.csv"), read("bike-day.csv")
    yield meats.iloc[:, :100], meats.iloc[:, 100:]
    yield concrete.iloc[:, :-1], concrete.iloc[:, -1]
    yield days.drop(columns=["instant", "dteday", "casual", "registered", "cnt"]), days[["cnt", "casual"]]
    cars = read("auto-mpg.data", sep=r"\s+", header=None, na_values="?").dropna()
    yield cars.iloc[:, 1:8], cars[0]
    for name, label in ("gasoline", "octane"), ("winequality-red", "quality"), ("winequality-white", "quality"):
        frame = read(f"{name}.csv", sep=";" if "wine" in name else ",")
        yield frame.drop(columns=label), frame[label]


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public data sets belong in ../shared/data")
@pytest.mark.parametrize("k", ["best", 5])
def test_the_public_data_give_no_warning(k):
    for X, y in public_tables():
        subspan.fit(X, y, k=k).predict(X)
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            subspan.fit(X.iloc[train], y.iloc[train], k=k).predict(X.iloc[test])
        # The last rows of a file were often measured later, and drift a little.
        cut = 4 * len(X) // 5
        subspan.fit(X[:cut], y[:cut], k=k).predict(X[cut:])


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public data sets belong in ../shared/data")
def test_the_corns_second_instrument_is_warned_of():
    (m5, contents), (mp5, _), *_ = public_tables()
    with pytest.warns(subspan.SubspanWarning, match="30 of 30 rows lie outside"):
        subspan.fit(m5[:50], contents["Protein"][:50]).predict(mp5[50:])

"""A table keeps its columns' names and types, whichever library or file holds it."""

import datetime
import decimal
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

import subspan
from subspan.sklearn import SubspaceRegressor

ROWS = 120
X = np.random.default_rng(0).standard_normal((ROWS, 4))
Y = X @ [1, 2, 3, 4] + 0.3 * np.random.default_rng(1).standard_normal(ROWS)


def as_parquet(table):
    pq.write_table(table, "table.parquet")
    return "table.parquet"


def as_csv(table):
    pl.from_arrow(table).write_csv("table.csv")
    return "table.csv"


NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype()}
FRAMES = {
    "arrow": lambda table: table,
    "pandas": lambda table: table.to_pandas(types_mapper=NULLABLE.get),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "lazy": lambda table: pl.from_arrow(table).lazy(),
}
TYPED = FRAMES | {"parquet": as_parquet}


def fit(X, y=Y, k=3, **more):
    return subspan.fit(X, y, "pls", k, **more)


def with_columns(**columns):
    return pa.table({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2]} | columns)


def mixed_table(rng):
    """Its narrow floats are multiples of 1/64, which a text file spells exactly."""

    def some_of(values, kind):
        picks = rng.integers(len(values), size=ROWS)
        return pa.array([values[pick] for pick in picks], kind)

    first_day, long = datetime.date(2024, 1, 1), int(rng.integers(2**60, 2**62))
    columns = {
        "wide": pa.array(rng.standard_normal(ROWS), mask=rng.random(ROWS) < 0.1),
        "narrow": some_of([*rng.integers(-200, 200, 30) / 64, -999.9], pa.float32()),
        "900": pa.array(rng.integers(-100, 100, ROWS), pa.int8()),
        "7": some_of([*range(20), None], pa.int64()),
        "price": some_of([decimal.Decimal(int(cents)) / 100 for cents in rng.integers(9999, size=30)], None),
        "flag": some_of([True, False, None], pa.bool_()),
        "switch": some_of([True, False], pa.bool_()),
        "id": some_of([long, long + 1, long + 2, None], pa.int64()),
        "serial": some_of([2**64 - 1, 2**64 - 2], pa.uint64()),
        "dose": some_of([0.1, 0.2, 2.0], pa.float32()),
        "version": some_of(["1.1", "1.10", "1", "1e0", "007"], pa.string()),
        "site": some_of(["Orléans", "north, far", "south", None], pa.string()),
        "variety": some_of(["rye", "oat"], pa.string()).dictionary_encode(),
        "day": some_of([first_day + datetime.timedelta(days) for days in range(3)], pa.date32()),
        "remark": pa.array([f"note {row}" for row in range(ROWS)]),
    }
    return pa.table(columns | {"y": columns["900"].to_numpy() / 50 + rng.standard_normal(ROWS)})


@pytest.mark.parametrize("seed", range(5))
def test_one_table_gives_one_model_in_every_form_and_order(seed):
    rng = np.random.default_rng(seed)
    table, named = mixed_table(rng), ["switch", "id", "serial", "dose", "version", "day"]
    how = {"categorical": named, "drop": "remark", "na": -999.9, "missing": "mean", "noise_sd": 1, "prior_sd": 0.5}
    forms = TYPED | {"csv": as_csv}

    def shuffled():
        return table.select(rng.permutation(table.column_names))

    # The same features, made without subspan.
    features = {}
    for name in set(table.column_names) - {"remark", "y"}:
        cells = pl.from_arrow(table)[name].cast(pl.String).fill_null("(missing)").to_numpy()
        if name in (*named, "site", "variety"):
            features |= {f"{name}={level.removesuffix('.0')}": cells == level for level in set(cells)}
        else:
            spelt = {"(missing)": "nan", "-999.9": "nan", "true": "1", "false": "0"}
            values = np.array([float(spelt.get(cell, cell)) for cell in cells])
            features[name] = np.where(np.isnan(values), np.nanmean(values), values)
    design, y = np.column_stack(list(features.values())), table["y"].to_numpy()
    scaled = (design - design.mean(0)) / design.std(0)
    weights = np.linalg.solve(scaled.T @ scaled + 4 * np.eye(len(features)), scaled.T @ (y - y.mean()))
    expected = dict(zip(features, weights / design.std(0), strict=True))

    sds = []
    for form, convert in forms.items():
        model = subspan.fit(convert(shuffled()), "y", "gaussian", len(features), **how)
        assert dict(zip(model.coef_names, model.coef, strict=True)) == pytest.approx(expected, abs=1e-9), form
        for other in forms.values():
            mean, sd = model.predict(other(shuffled()), return_std=True)
            assert_allclose(mean, scaled @ weights + y.mean(), atol=1e-9, err_msg=form)
            sds.append(sd / model.calibrated_noise_sd)
    assert_allclose(sds, [sds[0]] * len(sds), rtol=1e-9)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["<i8", ">i8", "u8", "O"])
def test_long_ids_in_an_array_stay_apart(kind, order):
    ids = 2**60 + np.arange(ROWS) % 3
    array = np.array(np.c_[np.round(10 * X[:, 3]).astype(int) + 100, ids], dtype=kind, order=order)
    assert fit(array, k=2, categorical=[1]).coef_names == ["1", *(f"2={id}" for id in ids[:3])]


@pytest.mark.parametrize("form", ["arrow", "pandas", "pandas on arrow"])
def test_a_dictionary_of_integers_is_a_category(form):
    table = with_columns(grade=pa.array([10, 2] * 60).dictionary_encode())
    assert fit(FRAMES[form](table)).coef_names[3:] == ["grade=2", "grade=10"]
    assert any('"grade" was saved as a category' in note for note in fit(as_parquet(table)).notes)


@pytest.mark.parametrize("form", TYPED)
def test_durations_are_no_feature(form):
    table = TYPED[form](with_columns(age=pa.array(np.arange(ROWS) % 5, pa.duration("ms"))))
    with pytest.raises(subspan.InputError, match=r'"age" \(durations or periods\).*drop="age"'):
        fit(table)
    assert fit(table, drop="age").coef_names == ["a", "b", "c"]


@pytest.mark.parametrize("form", TYPED)
def test_lists_and_structs_become_columns(form):
    table = pa.table({"emb": X[:, :2].tolist(), "point": [{"x": x, "z": z} for x, z in X[:, 2:]], "row": range(ROWS)})
    model = fit(TYPED[form](table), drop="row")
    assert model.coef_names == ["emb[0]", "emb[1]", "point.x", "point.z"]
    assert_array_equal(model.coef, fit(X).coef)
    assert fit(TYPED[form](table), drop="emb").coef_names == ["point.x", "point.z", "row"]


@pytest.mark.parametrize("form", TYPED)
@pytest.mark.filterwarnings("ignore:the 95% intervals are too narrow")
def test_a_split_compares_at_its_columns_precision(form):
    table = TYPED[form](with_columns(dose=np.resize([0.1, 0.2, 0.3], ROWS).astype("f4")))
    for split, rows in (("dose > 0.2", 40), ("dose == 0.2", 40), ("dose <= 0.2", 80)):
        assert f"{rows} test rows" in repr(subspan.compare(table, Y, split=split, k=4, projections="pca"))


def test_na_matches_narrow_floats_in_a_sparse_matrix_and_in_labels():
    coded, gappy = np.c_[X, Y].astype("f4"), np.c_[X, Y].astype("f4")
    coded[::10, 0], gappy[::10, 0], coded[5, 4], gappy[5, 4] = -999.9, np.nan, -999.9, np.nan
    model = fit(sp.csr_array(coded[:, :4]), coded[:, 4], na=-999.9, missing="mean")
    assert_allclose(model.coef, fit(gappy[:, :4], gappy[:, 4], missing="mean").coef)


@pytest.mark.parametrize("kind", ["?", "i1", "u1", "f4"])
def test_repeated_entries_of_a_sparse_file_add_up_as_in_scipy(kind):
    rng = np.random.default_rng(0)
    places = rng.integers(ROWS, size=600), rng.integers(4, size=600)
    matrix = sp.coo_array((rng.integers(1, 120, 600).astype(kind), places), shape=X.shape)
    sp.save_npz("x.npz", matrix)
    y = matrix.toarray() @ [1.0, 2, 3, 4] + Y / 5
    assert_allclose(fit("x.npz", y).coef, fit(matrix.toarray(), y).coef)


def test_an_accent_is_the_same_however_it_was_typed():
    composed, decomposed = (
        pd.DataFrame(X).assign(**{word: [word, "Paris"] * 60})
        for word in (unicodedata.normalize(form, "Orléans") for form in ("NFC", "NFD"))
    )
    model = fit(composed)
    assert_array_equal(model.predict(decomposed), model.predict(composed))


def test_integer_names_are_names():
    frame, turned = pd.DataFrame(X), pd.DataFrame(X)[[2, 0, 3, 1]]
    for model in (fit(frame), fit(turned)):
        for rows in (frame, turned):
            assert_allclose(model.predict(rows), fit(X).predict(X))
    assert fit(frame, drop="1").coef_names == ["0", "2", "3"]
    # The default names count as none beside an array.
    assert_array_equal(fit(frame).predict(X), fit(X).predict(frame))


def test_an_integer_is_a_position_and_says_so_where_it_is_a_name_too():
    with pytest.warns(subspan.SubspanWarning, match='takes 0 for a position, which is column "2"'):
        assert fit(pd.DataFrame(X, columns=[2, 0, 3, 1]), drop=[0]).coef_names == ["0", "3", "1"]
    assert fit(pd.DataFrame(X, columns=[900, 902, 904, 906]), drop=902).coef_names == ["900", "904", "906"]
    with pytest.raises(subspan.InputError, match="no column at position 4.*from 0 to 3"):
        fit(X, drop=4)
    for is_zero_based in (True, False):
        dump_svmlight_file(X, Y, "x.svm", zero_based=is_zero_based)
        assert_allclose(fit("x.svm", None, drop=[0]).coef, fit(X[:, 1:]).coef)


def test_the_estimator_has_a_weight_for_a_dropped_column():
    estimator = SubspaceRegressor(k=2, drop=[0, 2]).fit(X, Y)
    assert_array_equal(estimator.coef_[[0, 2]], 0)
    assert_allclose(X @ estimator.coef_ + estimator.intercept_, estimator.predict(X))


@pytest.mark.parametrize("form", FRAMES)
def test_the_estimator_names_a_gap_by_its_position(form):
    table = pa.table({"1100": X[:, 0], "1102": [None, *X[1:, 1]]})
    with pytest.raises(subspan.InputError, match=r'"1102" \(X\[0, 1\]\).*missing="mean"') as caught:
        SubspaceRegressor().fit(FRAMES[form](table), Y)
    assert "drop-rows" not in str(caught.value)


def test_a_row_with_no_value_is_warned_of():
    model = fit(X, missing="mean")
    model.predict([[np.nan, np.nan, np.nan, 1]])
    with pytest.warns(subspan.SubspanWarning, match="every feature is missing in 1 row"):
        model.predict([X[0], [np.nan] * 4])


@pytest.mark.filterwarnings("ignore:the evidence has no finite maximum")
def test_copies_of_a_row_share_a_fold_where_they_are_many():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((40, 80))
    y = x[:, :5].sum(1) + 0.5 * rng.standard_normal(40)

    def calibrated(rows, groups=None):
        return fit(x[rows], y[rows], groups=groups, variance="subspace").calibrated_noise_sd

    many, few = np.repeat(np.arange(40), 3), np.r_[:40, :5]
    assert calibrated(many) == calibrated(many, groups=many) > 2 * calibrated(many, groups=np.arange(120))
    assert calibrated(few) == calibrated(few, groups=np.arange(45))
    with pytest.warns(subspan.SubspanWarning, match="only 40 of the 120 rows differ.*groups"):
        fit(x[many], y[many], cv=60)

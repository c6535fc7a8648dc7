"""Arrays and frames as people hold them, and bad ones."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from support import python, subspan_command, table

import subspan

pytestmark = pytest.mark.filterwarnings("ignore::subspan.SubspanWarning")

X, Y = table()
WHOLE = np.round(X / X.max(0) * 100) * (np.random.default_rng(0).random(X.shape) < 0.6)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"x" + array.tobytes(), offset=1).reshape(array.shape)


FORMS = {
    **{kind: (lambda x, kind=kind: x.astype(kind)) for kind in ("f2", "f4", ">f8", "g", "i1", "u2", ">i4", "i8", "O")},
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(np.repeat(x, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "masked": np.ma.masked_array,
    "list": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "nullable": lambda x: pd.DataFrame(x).astype("Int64"),
    "arrow": lambda x: pd.DataFrame(x).astype("double[pyarrow]"),
    "polars": pl.DataFrame,
    "csr": sp.csr_array,
    "csc": sp.csc_matrix,
    "coo": sp.coo_array,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_dense_formulas_answer_and_is_not_changed(form):
    given = FORMS[form](WHOLE)
    scaled = (WHOLE - WHOLE.mean(0)) / WHOLE.std(0)
    expected = scaled @ np.linalg.solve(scaled.T @ scaled + np.eye(12) / 4, scaled.T @ (Y - Y.mean())) + Y.mean()
    model = subspan.fit(given, Y, "pca", 12, calibrate=False, noise_sd=1, prior_sd=2)
    assert_allclose(model.predict(given), expected, rtol=1e-8)
    assert_allclose(WHOLE @ model.coef + model.intercept, expected, rtol=1e-8)
    assert_array_equal(given.toarray() if sp.issparse(given) else np.asarray(given, float), WHOLE)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_a_frame_keeps_its_names_and_categories(convert):
    site, grade = np.resize(["north", "south", "east"], 80), np.resize(["1", "2"], 80)
    frame = pd.DataFrame({"a": X[:, 0], "site": site, "grade": pd.Categorical(grade), "b": X[:, 5]})
    model = subspan.fit(convert(frame), Y, "pca", 3)
    assert model.coef_names == ["a", "site=east", "site=north", "site=south", "grade=1", "grade=2", "b"]
    by_hand = pd.get_dummies(frame, prefix_sep="=", dtype=float)[model.coef_names].to_numpy()
    assert_allclose(model.predict(convert(frame.iloc[:, ::-1])), subspan.fit(by_hand, Y, "pca", 3).predict(by_hand))
    with pytest.warns(subspan.SubspanWarning, match="never saw"):
        model.predict(convert(frame.assign(site="west")))


def spoilt(array, place, value):
    array = array.copy()
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"X": spoilt(X, (3, 2), np.nan)}, r"X\[3, 2\].*NaN.*missing=\""),
        ({"X": spoilt(X, (3, 2), np.inf)}, r"X\[3, 2\]"),
        ({"X": np.ma.masked_array(X, spoilt(0 * X, (3, 2), 1))}, r"X\[3, 2\]"),
        ({"X": sp.csr_array(spoilt(X, (3, 2), np.nan))}, r"X.*row 4"),
        ({"y": spoilt(Y, 5, np.nan)}, r"y\[5\]"),
        ({"X_test": spoilt(X, (0, 1), np.nan)}, r"X_test\[0, 1\]"),
        ({"X_test": X[:, :5]}, r"X_test.*5"),
        ({"X": X[:0]}, "X is empty"),
        ({"X": X[:, :0]}, "X is empty"),
        ({"X": X[:, 0]}, r"X has the shape \(80,\)"),
        ({"X": X[None]}, r"X has the shape \(1, 80, 12\)"),
        ({"X": X + 1j}, "X has the dtype complex"),
        ({"X": [[1, 2], [3]]}, "X is not an array"),
        ({"X": None}, "X has the shape"),
        ({"y": Y[:9]}, "y has 9 values, but X has 80 rows"),
        ({"y": np.c_[Y, Y]}, "y has the shape"),
        ({"y": ["a"] * 80}, "y does not hold numbers.*not class names"),
        ({"y_test": Y}, "y_test needs X_test"),
        ({"k": 0}, "k"),
        ({"k": 13}, "13"),
        ({"k": 2.5}, "k"),
        ({"seed": -1}, "seed is -1"),
        ({"noise_sd": np.nan}, "noise_sd"),
        ({"prior_sd": -1}, "prior_sd"),
        ({"cv": 1}, "cv"),
        ({"preprocess": "scale"}, "preprocess.*standardize"),
        ({"projections": ["pcaa"]}, "did you mean.*pca"),
        ({"projections": [len]}, "neither a name nor a function"),
        ({"projections": ["optimal-reference"]}, "reference"),
        ({"threads": 0}, "threads is 0"),
    ],
)
def test_bad_input_names_its_place_in_pythons_words(arguments, words):
    with pytest.raises(subspan.InputError, match=words) as caught:
        subspan.compare(**{"X": X, "y": Y} | arguments)
    assert isinstance(caught.value, ValueError)
    assert "--" not in str(caught.value)


def test_a_bad_basis_or_file_is_an_input_error():
    comparison = subspan.Regression(X, Y).at(X)
    for call, words in (
        (lambda: comparison.score(np.ones((5, 2))), "5×2"),
        (lambda: comparison.score(spoilt(np.eye(12), (2, 1), np.nan)), r"basis\[2, 1\] is NaN"),
        (lambda: comparison.basis("pca", 13), "k is 13"),
        (lambda: comparison.basis("gaussian", 2, scales="raw"), "scales"),
        (lambda: subspan.load_model("absent.npz"), "absent.npz"),
        (lambda: subspan.load_results("absent"), "absent"),
        (lambda: subspan.run("absent.toml"), "absent.toml"),
    ):
        with pytest.raises(subspan.InputError, match=words):
            call()


def test_a_later_change_to_an_array_never_gives_a_mixed_answer():
    small, large = X.copy(), np.tile(X, (4500, 1))
    kept, borrowed = subspan.Regression(small, Y), subspan.Regression(large, np.tile(Y, 4500))
    small[0], large[0] = 0, 0
    assert_array_equal(kept.predict(X), subspan.Regression(X, Y).predict(X))
    with pytest.raises(subspan.InputError, match="X has changed"):
        borrowed.predict(X)


def test_a_large_array_is_not_copied():
    script = """
    import resource, numpy as np, subspan
    X = np.random.default_rng(0).standard_normal((400_000, 100))
    y, before = X[:, 0] + X[:, 1] ** 2, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    subspan.fit(X, y, "pca", 3, calibrate=False, threads=2)
    print(1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / X.nbytes)
    """
    assert float(python(script).stdout) < 0.5


def test_advice_on_a_gap_names_only_arguments_that_the_call_has():
    gappy, model = spoilt(X, (3, 2), np.nan), subspan.fit(X, Y, k=2)
    for as_given in (lambda rows: subspan.Regression(rows, Y), subspan.Regression(X, Y).at, model.transform):
        with pytest.raises(subspan.InputError, match=r"NaN.; fill it in, or leave out its row(\n|$)"):
            as_given(gappy)
    with pytest.raises(subspan.InputError, match='missing="mean"'):
        model.predict(gappy)


def test_a_stored_warning_is_worded_by_the_front_that_reads_it():
    np.savetxt("t.csv", np.c_[X, X[:, 0]], delimiter=",")
    said = subspan_command("compare", "t.csv", "--target", 13, "--k", 2, "--out", "r").stderr
    assert "(--drop those)" in said and "with --noise-sd" in said
    assert "with `model.noise_sd`" in " ".join(json.loads(Path("r/run.json").read_text())["warnings"])
    heard = " ".join(subspan.load_results("r").warnings)
    assert "with `noise_sd`" in heard and "--" not in heard

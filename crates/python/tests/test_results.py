"""Figures and tables from results, against the command's."""

from pathlib import Path

import pytest
from support import subspan_command

import subspan

KEYS = {"x": "k", "y": "rmse", "where": {"data.delta": 0.5}, "y_log": True}
STUDY = {
    "k": [1, 2, 4],
    "trials": 5,
    "metrics": ["kl", "rmse"],
    "data": {"kind": "shifted"},
    "projection": ["pca", "gaussian"],
    "sweep": {"data.delta": [0.5, 2]},
    "figure": [{"name": "figure", **KEYS}],
}


def test_a_figure_is_the_one_that_the_same_keys_give_in_a_file():
    figure = subspan.run(STUDY, out="out").figure(**KEYS)
    assert figure == Path("out/figure.svg").read_text(encoding="utf-8")
    for ending in ("svg", "png", "pdf"):
        figure.save(f"own.{ending}")
        assert Path(f"own.{ending}").read_bytes() == Path(f"out/figure.{ending}").read_bytes()
    with pytest.raises(subspan.InputError, match=r"\.svg, \.png or \.pdf"):
        figure.save("own.jpg")


def test_a_table_is_the_commands():
    results = subspan.run(STUDY, out="out")
    assert results.table() == subspan_command("table", "out").stdout
    flags = ["--metric", "kl,rmse", "--where", "k=1,4", "--where", "data.delta=2", "--format", "markdown"]
    own = results.table(metric=["kl", "rmse"], where={"k": [1, 4], "data.delta": 2}, format="markdown")
    assert own == subspan_command("table", "out", *flags).stdout


@pytest.mark.parametrize(
    ("method", "keys", "words"),
    [
        ("figure", {"ylog": True}, "did you mean `y_log`"),
        ("figure", {"x": "k"}, "data.delta"),
        ("table", {"metric": "nll"}, "^metric nll: that was not measured"),
        ("table", {"where": {"k": 3}}, "^where k=3"),
        ("table", {"format": "tex"}, "latex, markdown, csv"),
    ],
)
def test_a_bad_key_is_named(method, keys, words):
    with pytest.raises(subspan.InputError, match=words):
        getattr(subspan.run(STUDY), method)(**keys)

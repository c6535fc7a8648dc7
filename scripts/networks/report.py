"""The study's tables and figure."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import scores
from methods import WITH_REMAINDER
from peer import LAPLACES
from problems import CONDITIONS
from scipy.special import entr
from scipy.stats import sem

import subspan.torch as st

# The tables show every subspace at the first, and Kronecker's at the default of `fit` too.
SHOWN_K, USUAL_K = 20, 2000
# A divergence below this is shown only as that small.
LEAST = 0.0001
DEFAULTS = {"alone": "The network alone", "default": "`fit`", "tuned": "`tuned`", "laplace": "laplace-torch's default"}
STYLES = {
    "pca": {"color": "#0072B2", "marker": "o", "markersize": 9},
    "gaussian": {"color": "#D55E00", "marker": "s"},
    "trajectory": {"color": "#009E73", "marker": "^"},
    "optimal-reference": {"color": "#E69F00", "marker": "D"},
    "kronecker": {"color": "#CC79A7", "marker": "x"},
    WITH_REMAINDER: {"color": "#332288", "marker": "+"},
    "Laplace, diagonal": {"color": "0.35", "linestyle": ":"},
    "Laplace, Kronecker": {"color": "0.35", "linestyle": "--"},
    "Laplace, last layer": {"color": "0.35", "linestyle": "-."},
}


@dataclass
class Findings:
    name: str
    closeness: list[dict[str, Any]]
    usefulness: list[dict[str, Any]]
    defaults: dict[str, dict[str, float]]
    samples: list[dict[str, Any]]
    audit: st.Audit | None

    def means(self) -> pd.DataFrame:
        """Over the random draws."""
        return pd.DataFrame(self.closeness).groupby(["method", "k", "condition"]).mean()


def _figures(value: float, count: int = 3) -> str:
    return f"{value:#.{count}g}".rstrip(".") if value >= LEAST else f"< {LEAST}"


def _written(metric: str, value: float) -> str:
    return _figures(100 * value, 2 if value < 0.995 else 3) + "%" if metric == "variance_kept" else _figures(value)


def _label(method: str, k: int = 0) -> str:
    name = {"network": "The network alone", "floor": "The floor", WITH_REMAINDER: "With its remainder"}.get(method)
    return (name or (method if method in LAPLACES else f"`{method}`")) + (f", {k:,}" if k else "")


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([title, "", lines[0], "|---" * len(header) + "|", *lines[1:], ""])


def _closeness(findings: list[Findings], metric: str) -> str:
    """A cell holds the plain and the shifted examples' values."""
    means = [network.means()[metric].dropna() for network in findings]
    shown = [(method, SHOWN_K) for method in ("floor", *STYLES) if method not in (WITH_REMAINDER, *LAPLACES)]
    shown += [("kronecker", USUAL_K), (WITH_REMAINDER, USUAL_K), *((method, 0) for method in LAPLACES)]

    def cell(values: pd.Series, key: tuple[str, int]) -> str:
        return (
            " / ".join(_written(metric, values[(*key, condition)]) for condition in CONDITIONS) if key in values else ""
        )

    rows = [[_label(*key), *(cell(values, key) for values in means)] for key in shown]
    return _table(metric, ["Method, k", *(network.name for network in findings)], (row for row in rows if any(row[1:])))


def _usefulness(title: str, records: list[dict[str, Any]]) -> str:
    alone = records[0]
    calibration, rows = "calibration_error" if "unfamiliar" in alone else "coverage", []
    for record in records:
        tests = [record[condition] for condition in CONDITIONS]
        row = [_label(record["method"], record["k"]), "" if record is alone else _figures(record["prior_sd"], 2)]
        row.append(" / ".join(f"{each['nlls'].mean():.3f}" for each in tests))
        row.append(" / ".join(f"{each[calibration]:.3f}" for each in tests))
        if "unfamiliar" in record:
            both = record["plain"], record["unfamiliar"]
            by_entropy = scores.auroc(*(entr(each["probabilities"]).sum(1) for each in both))
            by_information = scores.auroc(*(each["information"] for each in both))
            row += [f"{by_entropy:.3f}", "" if record is alone else f"{by_information:.3f}"]
        rows.append(row)
    header = ["Method, k", "λ", "`nll`", f"`{calibration}`", "AUROC, entropy", "AUROC, information"][: len(rows[0])]
    return _table(title, header, rows)


def _defaults(findings: Findings) -> str:
    is_regression = "coverage" in findings.defaults["default"]
    names = DEFAULTS | {"peer": "A constant sd" if is_regression else "Temperature scaling"}

    def cells(found: dict[str, float]) -> list[str]:
        nll, coverage = (
            " / ".join(f"{found[key]:.3f}" for key in (score, f"shifted {score}") if key in found)
            for score in ("nll", "coverage")
        )
        return [nll, coverage or f"{found['auroc']:.3f}"]

    rows = [[names[method], *cells(found)] for method, found in findings.defaults.items()]
    return _table(
        f"{findings.name}, with defaults", ["Method", "`nll`", "`coverage`" if is_regression else "AUROC"], rows
    )


def _lead(findings: Findings, rival: str) -> str:
    """With the standard error over the test examples."""
    records = {record["method"]: record for record in findings.usefulness}
    gains = [records[rival][test]["nlls"] - records[WITH_REMAINDER][test]["nlls"] for test in CONDITIONS]
    written = " / ".join(f"{gain.mean():.3f} ± {sem(gain):.3f}" for gain in gains)
    return f"{findings.name}: the nll of {rival}, less that of {WITH_REMAINDER}, is {written}\n"


def _samples(findings: Findings) -> str:
    samples = pd.DataFrame(findings.samples)
    means = samples.groupby(["method", "form", "condition"]).mean()
    columns = [(metric, form) for metric in ("kl_pointwise", "variance_kept", "nll") for form in samples.form.unique()]

    def cell(method: str, metric: str, form: str) -> str:
        return " / ".join(_written(metric, means[metric][method, form, condition]) for condition in CONDITIONS)

    header = ["Subspace", *(f"`{metric}`" if form == "linearised" else "Sampled" for metric, form in columns)]
    rows = [[_label(method), *(cell(method, *column) for column in columns)] for method in samples.method.unique()]
    title = f"{findings.name}: each chain is worth {samples.effective_size.min():.0f} draws or more"
    return _table(title, header, rows)


def _audit(findings: Findings) -> str:
    means = findings.means().query("k <= @USUAL_K")
    change = (means.kl_pointwise_to_upper / means.kl_pointwise - 1).abs().max()
    return f"{findings.name}: {findings.audit}\nIts upper bound would change a table's kl_pointwise by {change:.1%}.\n"


def tables(findings: list[Findings]) -> str:
    parts = [_closeness(findings, "kl_pointwise"), _closeness(findings, "variance_kept")]
    parts.append(_closeness([network for network in findings if not network.audit], "kl"))
    parts += [_audit(network) for network in findings if network.audit]
    for network in findings:
        parts += [_defaults(network), _usefulness(network.name, network.usefulness)]
        parts += [_lead(network, "network"), _lead(network, "Laplace, Kronecker")]
    parts += [_samples(network) for network in findings if network.samples]
    return "\n".join(parts)


def draw(findings: list[Findings], file: Path) -> None:
    plt.rcParams.update({"font.size": 11, "axes.titlesize": 11, "lines.linewidth": 1.3, "svg.hashsalt": "subspan"})
    columns = list(itertools.product(("kl_pointwise", "variance_kept"), CONDITIONS))
    figure, panels = plt.subplots(len(findings), len(columns), figsize=(11, 9), sharex=True, layout="constrained")
    for row, network in zip(panels, findings, strict=True):
        row[0].set_ylabel(network.name)
        for panel, (metric, condition) in zip(row, columns, strict=True):
            values = network.means()[metric].xs(condition, level="condition")
            for method, style in STYLES.items():
                if method in LAPLACES:
                    panel.axhline(values[method, 0], label=method, **style)
                elif method in values:
                    panel.plot(values[method], label=method, fillstyle="none", **style)
            panel.set(xscale="log", yscale="log")
            panel.set_ylim(max(LEAST * (metric == "kl_pointwise"), values.min() / 2), values.max() * 2)
            panel.grid(color="0.92")
    for top, bottom, (metric, condition) in zip(panels[0], panels[-1], columns, strict=True):
        top.set_title(f"{metric}, {condition}")
        bottom.set_xlabel("k")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(file, metadata={"Date": None})
    figure.savefig(file.with_suffix(".png"), dpi=130)

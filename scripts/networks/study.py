"""The paper's question on three networks, with and without shift: the tables and figure of docs/networks-study.md.

usage: study.py CONCRETE.csv OUT      the UCI concrete table (I-Cheng Yeh), and a folder for the results

Each finished stage stays in OUT, so a rerun continues. Empty it after changing the study.
"""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import calibration
import habits
import numpy as np
import peer
import problems
import report
import scores
import torch
from methods import DENSE_KS, RANDOM_DRAWS, SUBSPACES, WITH_REMAINDER, Methods, cached
from problems import CONDITIONS, Problem
from report import SHOWN_K, USUAL_K
from scores import Array
from torch import Tensor

import subspan.torch as st

Record = dict[str, Any]

AUDIT_TOLERANCE = 0.02
PRIOR_FACTORS = 2.0 ** np.arange(-6, 5)
SAMPLES = 2000


def draws_of(name: str) -> range:
    return range(RANDOM_DRAWS if name == "gaussian" else 1)


def gaussians(methods: Methods, joint: bool) -> Iterator[tuple[Record, Array, Array]]:
    """Every method's mean and covariance at each condition's compared examples, under the prior of the training."""
    inputs = {condition: methods.problem.compared_inputs(condition) for condition in CONDITIONS}
    subspaces = [(name, k, draw) for name in SUBSPACES for k in methods.ks(name) for draw in draws_of(name)]
    for name, k, draw in subspaces:
        posterior = methods.posterior(name, k, draw)
        for condition, x in inputs.items():
            prediction, key = posterior.predict(x, joint=joint), {"method": name, "k": k, "condition": condition}
            yield key, prediction.mean, prediction.joint_covariance if joint else prediction.covariance
    for name in peer.LAPLACES:
        laplace = methods.laplace(name)
        for condition, x in inputs.items():
            mean, whole = peer.joint_predictive(laplace, x)
            blocks = np.einsum("iaib->iab", whole.reshape(*mean.shape, *mean.shape))
            yield {"method": name, "k": 0, "condition": condition}, mean, whole if joint else blocks


def network_of(problem: Problem) -> st.Network:
    return st.Network(problem.model, problem.train, problem.likelihood, **problem.sds)


def against_exact(methods: Methods) -> list[Record]:
    problem, network, records = methods.problem, network_of(methods.problem), []
    metrics = ("kl", "kl_pointwise", "variance_kept")
    exact = {condition: network.at(problem.compared_inputs(condition)) for condition in CONDITIONS}
    for key, mean, covariance in gaussians(methods, joint=True):
        closeness = exact[key["condition"]].score_gaussian(mean, covariance)
        records.append(key | {metric: getattr(closeness, metric) for metric in metrics})
    for condition, reference in problem.references.items():
        x, name = problem.compared_inputs(condition), "optimal-reference"
        results = network.compare(x, reference=reference, k=DENSE_KS, projections=name)
        for k in DENSE_KS:
            key = {"k": k, "condition": condition}
            records.append(key | {"method": name} | {metric: results.value(name, metric, k) for metric in metrics})
            records.append(key | {"method": "floor", "kl": results.value(name, "kl_floor", k)})
    return records


def audited(methods: Methods) -> st.Audit:
    """Of both conditions at once, which then share the passes."""
    x = torch.cat([methods.problem.compared_inputs(condition) for condition in CONDITIONS])
    best = methods.posterior(WITH_REMAINDER, methods.ks(WITH_REMAINDER)[-1])
    return best.audit(methods.problem.loader(), x, AUDIT_TOLERANCE)


def against_audit(methods: Methods, audit: st.Audit) -> list[Record]:
    """The lower bound stands for the exact covariance, as in the audit's own scores."""
    lower, upper = (dict(zip(CONDITIONS, np.split(bound, 2), strict=True)) for bound in (audit.lower, audit.upper))
    predictions = cached(methods.folder / "predictions.pt", lambda: list(gaussians(methods, joint=False)))
    return [
        key
        | {
            "kl_pointwise": scores.kl_pointwise(covariance, lower[key["condition"]]).mean(),
            "kl_pointwise_to_upper": scores.kl_pointwise(covariance, upper[key["condition"]]).mean(),
            "variance_kept": scores.variance_kept(covariance, lower[key["condition"]]),
        }
        for key, _, covariance in predictions
    ]


def covariances(method: Any, x: Tensor, prior_sds: Sequence[float]) -> Array:
    if isinstance(method, st.Posterior):
        return np.array([method.with_sds(prior_sd=prior_sd).predict(x).covariance for prior_sd in prior_sds])
    return peer.covariances(method, x, prior_sds)


def held_out(methods: Methods, name: str, k: int) -> Record:
    """Each method takes the prior of lowest validation NLL, from the same grid."""
    problem = methods.problem
    prior_sds = [float(problem.prior_sd * factor) for factor in PRIOR_FACTORS]
    method = None
    if name in peer.LAPLACES:
        method = methods.laplace(name)
    elif name in SUBSPACES:
        method = methods.posterior(name, k)

    def predictives(x: Tensor, prior_sds: Sequence[float]) -> list[tuple[Array, Array]]:
        mean = problem.model(x).detach().double().numpy()
        if method is None:
            return [(mean, np.zeros((*mean.shape, mean.shape[1])))]
        return [(mean, covariance) for covariance in covariances(method, x, prior_sds)]

    x, y = problem.validation
    tried = [labelled_scores(problem, *predictive, y) for predictive in predictives(x, prior_sds)]
    best = int(np.argmin([trial["nlls"].mean() for trial in tried]))
    chosen, scale = prior_sds[best : best + 1], tried[best].get("scale", 1)
    record: Record = {"method": name, "k": k, "prior_sd": chosen[0] * scale**0.5}
    for condition, (x, y) in problem.tests.items():
        record[condition] = labelled_scores(problem, *predictives(x, chosen)[0], y, scale)
    if problem.unfamiliar is not None:
        probabilities, information = scores.class_probabilities(*predictives(problem.unfamiliar, chosen)[0])
        record["unfamiliar"] = {"probabilities": probabilities, "information": information}
    return record


def labelled_scores(problem: Problem, mean: Array, covariance: Array, y: Tensor, scale: float | None = None) -> Record:
    """A regression's variances are multiplied by `scale`, or else by the best one. That is to scale both σ and λ."""
    if problem.noise_sd:
        errors, variances = (y.numpy() - mean).ravel(), covariance.ravel() + problem.noise_sd**2
        scale = scale or float(np.mean(errors**2 / variances))
        nlls, coverage = scores.normal_nlls(errors, scale * variances), scores.coverage(errors, scale * variances)
        return {"nlls": nlls, "coverage": coverage, "scale": scale}
    probabilities, information = scores.class_probabilities(mean, covariance)
    nlls, error = scores.class_nlls(probabilities, y.numpy()), scores.calibration_error(probabilities, y.numpy())
    return {"nlls": nlls, "calibration_error": error, "probabilities": probabilities, "information": information}


def with_defaults(problem: Problem) -> dict[str, dict[str, float]]:
    """Each method as a user first calls it, without the prior of the training."""
    unfamiliar = None if problem.unfamiliar is None else (problem.unfamiliar, torch.empty(0))
    examples = problem.train, problem.validation, *(problem.tests[condition] for condition in CONDITIONS), unfamiliar
    return calibration.scores_by_method(habits.Trained(problem.likelihood, problem.model, *examples))


def sampled(methods: Methods) -> list[Record]:
    """The real network within each subspace, beside the linearised one."""
    problem, network, records = methods.problem, network_of(methods.problem), []
    names = [name for name in SUBSPACES if name != WITH_REMAINDER]
    runs = [(name, methods.posterior(name, SHOWN_K, draw), CONDITIONS) for name in names for draw in draws_of(name)]
    for condition, reference in problem.references.items():
        runs.append(("optimal-reference", network.fit("optimal-reference", SHOWN_K, reference=reference), [condition]))
    for name, posterior, conditions in runs:
        samples = st.sample_subspace(posterior, problem.train, SAMPLES)
        for condition in conditions:
            x, y = problem.tests[condition]
            for form, prediction in (("linearised", posterior.predict(x)), ("sampled", samples.predict(x))):
                closeness = network.at(x).score_gaussian(prediction.mean, prediction.covariance)
                records.append(
                    {"method": name, "condition": condition, "form": form, "effective_size": samples.effective_size}
                    | {"kl_pointwise": closeness.kl_pointwise, "variance_kept": closeness.variance_kept}
                    | {"nll": labelled_scores(problem, prediction.mean, prediction.covariance, y, 1)["nlls"].mean()}
                )
    return records


def studied(problem: Problem, folder: Path) -> report.Findings:
    methods, audit = Methods(problem, folder), None
    if problem.references:
        closeness = cached(folder / "closeness.pt", partial(against_exact, methods))
    else:
        audit = cached(folder / "audit.pt", partial(audited, methods))
        closeness = cached(folder / "closeness.pt", partial(against_audit, methods, audit))
    tuned = [("network", 0), *((name, SHOWN_K) for name in SUBSPACES[:3]), *((name, USUAL_K) for name in SUBSPACES[3:])]
    usefulness = [
        cached(folder / f"held out, {name}.pt", partial(held_out, methods, name, k))
        for name, k in [*tuned, *((name, 0) for name in peer.LAPLACES)]
    ]
    defaults = cached(folder / "defaults.pt", partial(with_defaults, problem))
    samples = cached(folder / "sampled.pt", partial(sampled, methods)) if problem.noise_sd else []
    return report.Findings(problem.name, closeness, usefulness, defaults, samples, audit)


def main(concrete: Path, out: Path) -> None:
    makers = {"concrete": partial(problems.concrete, concrete), "digits": problems.digits, "fashion": problems.clothes}
    findings = [studied(cached(out / name / "problem.pt", make), out / name) for name, make in makers.items()]
    tables = report.tables(findings)
    (out / "tables.md").write_text(tables, encoding="utf-8")
    report.draw(findings, out / "networks-study.svg")
    print(tables)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))

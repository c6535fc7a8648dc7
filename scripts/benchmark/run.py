"""Runs subspan and its Python peers in turn, checks that their numbers agree, and prints times, ratios and memory.

It needs the Python package, those in requirements.txt, and about 4 GB in the temporary folder. It exits with 1 if numbers
disagree or a target is missed.
"""
import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import Measured, in_turn, once

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
NETWORKS = ROOT / "scripts/networks/benchmark.py"
STREAMED = ROOT / "scripts/networks/streamed.py"
CALIBRATION = ROOT / "scripts/networks/calibration.py"
POSITIONS = ROOT / "scripts/networks/positions.py"
LARGE_K = 5000

SWEEP = """trials = 10000
k = 5
data = { kind = "identity-delta", d = 20, weights_sd = 0.1 }
projection = [{ kind = "pca" }, { kind = "gaussian" }]
sweep = { "data.delta" = { from = 0, to = 5, steps = 21 } }
"""

CURVE = """k = { from = 1, to = 100 }
model = { noise_sd = 1, prior_sd = 1 }
data = { kind = "files", train = "x_train.npy", train_labels = "y_train.npy", test = "x_test.npy", preprocess = "none" }
projection = [{ kind = "pca" }]
"""

SHAPE = """k = 20
model = {{ {model} }}
data = {{ kind = "files", train = "x_train.{ending}", train_labels = "y_train.npy", test = "x_test.{ending}", preprocess = "{preprocess}" }}
projection = [{{ kind = "pca" }}]
"""
GIVEN_SDS = "noise_sd = 0.3, prior_sd = 0.05"

# The arguments of `compare` for each public data set, with @ for their folder.
DATA_SETS = {
    "wine": "@winequality-white.csv --test @winequality-red.csv --target quality",
    "tecator": "@meats.csv --target fat --drop water,protein --split 173..",
    "gasoline": "@gasoline.csv --target octane --split 51..",
    "corn": "@corn_m5spec.csv --test @corn_mp5spec.csv --train-labels @corn_propvals.csv"
    " --test-labels @corn_propvals.csv --target Protein --train-rows 1..50 --test-rows 51..80",
    "concrete": "@Concrete_Data.csv --target 9 --split 8>28",
    "auto-mpg": "@auto-mpg.data --target 1 --drop 9 --na ? --missing drop-rows",
    "bike": "@bike-day.csv --target cnt --drop instant,dteday,casual,registered --split yr==1",
}


def peer(script, *arguments):
    return [sys.executable, HERE / script, *arguments]


def rows(path, **wanted):
    with open(path) as file:
        return [row for row in csv.DictReader(file) if all(row[key] == value for key, value in wanted.items())]


def printed(measured):
    """A peer's lines of numbers, without its last line, which is its own timing."""
    return [[float(word) for word in line.split()] for line in measured.output.splitlines()[:-1]]


def timed_within(measured: Measured) -> Measured:
    """By the last number that it printed, which leaves out starting Python and training the network."""
    measured.seconds = float(measured.output.split()[-1])
    return measured


def numbers(measured: Measured) -> list[float]:
    return [float(word) for word in measured.output.split()]


def agree(what, got, expected, allowed):
    if not abs(got - expected) <= allowed:
        sys.exit(f"{what}: subspan gives {got}, but its peer {expected}")


class Benchmarks:
    """Each method yields rows of (work, subspan's figures, the peer's, the result, the target, whether it is met)."""

    def __init__(self, subspan, folder, repeats, data, first_release, last_release, reviews_file):
        self.subspan, self.folder, self.repeats, self.data = subspan, folder, repeats, data
        self.first_release, self.last_release, self.reviews_file = first_release, last_release, reviews_file

    def check_estimate(self, out: str, measured: Measured) -> None:
        """Holds a run's peak memory to what `check` says of the experiment that it left in the folder `out`."""
        said = once([self.subspan, "check", self.folder / out / "experiment.toml"]).output
        measured.estimate = int(re.search(r"memory: +about (\d+) MB", said)[1])
        if measured.megabytes > measured.estimate:
            sys.exit(f"{out} took {measured.megabytes:.0f} MB, but `check` says {measured.estimate} MB")

    def run(self, file, out, *more):
        return [self.subspan, "run", file, "--out", self.folder / out, *more]

    def sweep(self):
        file = self.folder / "sweep.toml"
        file.write_text(SWEEP)
        own = [self.run(file, scale, "--set", f"projection.gaussian.scale={scale}") for scale in ("raw", "orthonormal")]
        numpy, raw, orthonormal = in_turn([peer("sweep.py", "batched", 10000), *own], self.repeats)
        # The peer has no orthonormal basis, so that curve is held to the reference values.
        expected = [("raw", delta, name, kl) for delta, *kls in printed(numpy) for name, kl in zip(("pca", "gaussian"), kls)]
        reference = rows(ROOT / "tests/reference/paper_curves.csv", weights_mean="0", projection="gaussian-orthonormal")
        expected += [("orthonormal", float(row["delta"]), "gaussian", float(row["kl"])) for row in reference[:7]]
        for out, delta, name, kl in expected:
            curve = rows(self.folder / out / "results.csv", projection=name, metric="kl")
            (row,) = (row for row in curve if float(row["data.delta"]) == delta)
            agree(f"{name} at δ = {delta}", float(row["mean"]), kl, 4 * 2**0.5 * float(row["se"]))
        for name, measured, target in (("raw", raw, 6), ("orthonormal", orthonormal, 4)):
            self.check_estimate(name, measured)
            ratio = numpy.seconds / measured.seconds
            yield f"Figure 1, {name} basis", measured, numpy, f"{ratio:.1f}× as fast", f"{target}×", ratio >= target

    def tall(self, n, d):
        """The commands of subspan and NumPy for one curve."""
        folder = self.folder / f"{n}x{d}"
        once(peer("curve.py", "make", folder, n, 10_000, d))
        (folder / "curve.toml").write_text(CURVE)
        return [self.run(folder / "curve.toml", f"{n}x{d}/out"), peer("curve.py", "numpy", folder, 100)]

    def check_curve(self, n, d, own, numpy):
        self.check_estimate(f"{n}x{d}/out", own)
        for column, metric in ((1, "kl"), (2, "kl_floor")):
            curve = rows(self.folder / f"{n}x{d}/out/results.csv", metric=metric)
            for row, line in zip(curve, printed(numpy), strict=True):
                agree(f"{metric} at k = {row['k']}", float(row["mean"]), line[column], 1e-7 * line[column])

    def curve(self):
        own, numpy = in_turn(self.tall(100_000, 1000), self.repeats)
        self.check_curve(100_000, 1000, own, numpy)
        ratio = numpy.seconds / own.seconds
        met = ratio >= 1 and own.megabytes < 300
        yield "PCA's curve, 100,000 × 1,000", own, numpy, f"{ratio:.2f}× as fast", "1×, under 300 MB", met

    def rows(self):
        few, few_numpy, many, many_numpy = in_turn(self.tall(100_000, 200) + self.tall(1_000_000, 200), self.repeats)
        self.check_curve(100_000, 200, few, few_numpy)
        self.check_curve(1_000_000, 200, many, many_numpy)
        time, memory = many.seconds / few.seconds, many.megabytes / few.megabytes
        yield "PCA's curve, 100,000 × 200", few, few_numpy, "", "", None
        result, met = f"{time:.1f}× the time, {memory:.2f}× the memory", time <= 11 and abs(memory - 1) <= 0.2
        yield "Ten times those rows", many, many_numpy, result, "11×, 1.2×", met

    def compare(self):
        if not self.data.is_dir():
            print(f"skipped `compare`: the public data sets are not in {self.data} (see --data)", file=sys.stderr)
            return
        command = lambda name, words: [self.subspan, "compare", "--out", self.folder / name] + [
            self.data / word[1:] if word.startswith("@") else word for word in words.split()
        ]
        own = in_turn([command(*item) for item in DATA_SETS.items()], self.repeats)
        for expected in rows(ROOT / "tests/reference/real_data.csv"):
            (row,) = rows(self.folder / expected["data"] / "results.csv", k=expected["k"], projection="pca", metric="kl")
            agree(expected["data"], float(row["mean"]), float(expected["kl_pca"]), 1e-5 * float(expected["kl_pca"]))
        for name, measured in zip(DATA_SETS, own):
            self.check_estimate(name, measured)
            yield f"`compare` on {name}", measured, "", "", "under 2 s", measured.seconds < 2

    def wide(self):
        once(peer("table.py", "wide", self.folder, 200, 50_000))
        command = [self.subspan, "compare", self.folder / "x.npy", "--train-labels", self.folder / "y.npy"]
        (own,) = in_turn([[*command, "--out", self.folder / "out"]], self.repeats)
        self.check_estimate("out", own)
        yield "`compare` on 200 × 50,000", own, "", "", "under 1 GB", own.megabytes < 1000

    def beside_shapes(self, verb: str, **keys: str) -> tuple[Measured, Measured]:
        """PCA at k = 20 on the files in the folder, by subspan and by `shapes.py`."""
        (self.folder / "shape.toml").write_text(SHAPE.format(**keys))
        commands = [self.run(self.folder / "shape.toml", "out"), peer("shapes.py", verb, self.folder, 20)]
        own, other = in_turn(commands, self.repeats)
        for metric, expected in zip(("kl", "kl_floor"), map(float, other.output.split())):
            (row,) = rows(self.folder / "out/results.csv", metric=metric)
            agree(metric, float(row["mean"]), expected, 1e-6 * expected)
        self.check_estimate("out", own)
        return own, other

    def shapes(self) -> Iterator[tuple]:
        for n, m, d, most in ((8000, 1000, 4000, 800), (1000, 200, 100_000, 400)):
            once(peer("shapes.py", "make", self.folder, n, m, d))
            for verb, model, how in (("fixed", GIVEN_SDS, "sds given"), ("auto", "", "by the evidence")):
                own, numpy = self.beside_shapes(verb, model=model, ending="npy", preprocess="none")
                ratio = numpy.seconds / own.seconds
                met = ratio >= 1 and own.megabytes < most
                yield f"PCA, {n:,} × {d:,}, {how}", own, numpy, f"{ratio:.2f}× as fast", f"1×, under {most} MB", met

    def sparse(self) -> Iterator[tuple]:
        once(peer("shapes.py", "make-sparse", self.folder, 5000, 1000, 1_000_000))
        own, scipy = self.beside_shapes("sparse", model=GIVEN_SDS, ending="npz", preprocess="center")
        ratio = scipy.seconds / own.seconds
        yield "PCA, sparse 5,000 × 1,000,000", own, scipy, f"{ratio:.2f}× as fast", "1×", ratio >= 1
        train, labels, test = (self.folder / name for name in ("x_train.npz", "y_train.npy", "x_test.npz"))
        command = [self.subspan, "compare", train, "--train-labels", labels, "--test", test, "--k", 20]
        own = once([*command, "--out", self.folder / "all"])
        self.check_estimate("all", own)
        yield "`compare` on that, k = 20", own, "", "", "under 2 GB", own.megabytes < 2000

    def widest(self) -> Iterator[tuple]:
        once(peer("table.py", "wide", self.folder, 200, 500_000))
        arguments = ["compare", self.folder / "x.npy", "--train-labels", self.folder / "y.npy", "--out"]
        (own,) = in_turn([[self.subspan, *arguments, self.folder / "out"]], self.repeats)
        self.check_estimate("out", own)
        if not self.first_release:
            yield "`compare` on 200 × 500,000", own, "", "", "under 2 GB", own.megabytes < 2000
            return
        first = once([self.first_release, *arguments, self.folder / "first"])
        for row, expected in zip(*(rows(self.folder / out / "results.csv") for out in ("out", "first")), strict=True):
            what, mean = f"{row['projection']}'s {row['metric']} at k = {row['k']}", float(expected["mean"])
            agree(what, float(row["mean"]), mean, 1e-6 * abs(mean) + 1e-9)
        ratio = first.seconds / own.seconds
        met = ratio >= 5 and own.megabytes < 2000
        yield "`compare` on 200 × 500,000", own, first, f"{ratio:.1f}× as fast", "5×, under 2 GB", met

    def csv(self):
        table, model = self.folder / "table.csv", self.folder / "model.npz"
        once(peer("table.py", "make", table, 500))
        # `check` does all of the reading: it parses, validates, checksums and standardises.
        (self.folder / "read.toml").write_text(
            'k = 1\ndata = { kind = "files", train = "table.csv", target = "y", split = 0.2 }\nprojection = [{ kind = "pca" }]'
        )
        fit = [self.subspan, "fit", table, "--target", "y", "--projection", "pca", "--k", 5, "--out", model]
        commands = [[self.subspan, "check", self.folder / "read.toml"], fit, peer("table.py", "pandas", table)]
        read, fitted, pandas = in_turn(commands, self.repeats)
        once(peer("table.py", "agree", table, model))
        ratio = pandas.seconds / read.seconds
        yield "Reading a 500 MB CSV", read, pandas, f"{ratio:.2f}× as fast", "1×", ratio > 1
        yield "Reading it and fitting a model", fitted, pandas, f"{pandas.seconds / fitted.seconds:.2f}× as fast", "", None

    def estimator(self) -> Iterator[tuple]:
        if not self.data.is_dir():
            print(f"skipped `estimator`: the public data sets are not in {self.data} (see --data)", file=sys.stderr)
            return
        times, predictions = once(peer("estimator.py", self.data, self.repeats)).output.splitlines()
        own, search = map(float, times.split())
        agree("a prediction on corn", *map(float, predictions.split()), 1e-6)
        result = f"{search / own:.1f}× as fast"
        yield "`SubspaceRegressor().fit` on corn", f"{own:.2f} s", f"{search:.2f} s", result, "5×", search >= 5 * own

    def tuned(self) -> Iterator[tuple]:
        if not self.data.is_dir():
            print(f"skipped `tuned`: the public data sets are not in {self.data} (see --data)", file=sys.stderr)
            return
        mean, worst, gap, coverage = numbers(once(peer("tuned.py", "accuracy", self.data)))
        result = f"RMSE {mean:.3f}×, at worst {worst:.3f}×; NLL {gap:+.3f}; coverage from {coverage:.3f}"
        met = mean <= 1.02 and worst <= 1.12 and gap <= 0.02 and coverage >= 0.88
        yield "`SubspaceRegressorCV` on 16 targets", "", "", result, "1.02×, 1.12×; 0.02; 0.88", met
        own, its = numbers(once(peer("tuned.py", "fits", self.data, self.repeats)))
        yield "Its 16 fits", f"{own:.2f} s", f"{its:.2f} s", f"{own / its:.2f}× the time", "1×", own <= its

    def reviews(self) -> Iterator[tuple]:
        if not self.reviews_file:
            print("skipped `reviews`: it needs --reviews", file=sys.stderr)
            return
        given, ridge, best, search, n, d, _, *errors = numbers(once(peer("tuned.py", "reviews", self.reviews_file, self.repeats)))
        agree("the RMSE of PLS at k = 20", errors[0], errors[1], 0.01 * errors[1])
        work, result = f"PLS at k = 20, TF-IDF of {n:,.0f} × {d:,.0f}", f"{given / ridge:.2f}× the time"
        yield work, f"{given:.2f} s", f"{ridge:.2f} s", result, "3×", given <= 3 * ridge
        result, met = f"{best / search:.2f}× the time; RMSE {errors[2]:.4f} and {errors[3]:.4f}", errors[2] <= 1.02 * errors[3]
        yield '`k="best"` on that', f"{best:.2f} s", f"{search:.2f} s", result, "1×; 1.02×", met and best <= search

    def lenet(self) -> Iterator[tuple]:
        file = self.folder / "lenet.pt"
        once(peer(NETWORKS, "make", file))
        own, ella = (timed_within(once(peer(NETWORKS, verb, file))) for verb in ("subspan", "ella"))
        # Both keep the network's mean, and differ only in how much of the variance they keep.
        own_nll, its_nll = (float(measured.output.split()[0]) for measured in (own, ella))
        agree("the NLL of LeNet", own_nll, its_nll, 0.5 * its_nll)
        ratio = ella.seconds / own.seconds
        met = ratio >= 4 and own.megabytes < 2500
        yield "LeNet, `optimal-reference`", own, ella, f"{ratio:.1f}× as fast", "4×, under 2.5 GB", met

    def resnet(self) -> Iterator[tuple]:
        own = timed_within(once(peer(NETWORKS, "resnet")))
        _, _, optimal, floor, _ = map(float, own.output.split())
        agree("optimal's kl, beside the floor", optimal, floor, 1e-6 * floor)
        yield "ResNet-18, three projections", own, "", "", "under 8 GB", own.megabytes < 8000

    def digits(self) -> Iterator[tuple]:
        file = self.folder / "lenet.pt"
        once(peer(NETWORKS, "make", file))
        own, its, alone, floor = numbers(once(peer(STREAMED, "digits", file)))
        result = f"{its / own:.0f}× closer; alone, kl {alone:.3g} beside a floor of {floor:.3g}"
        yield "LeNet, `kronecker` at k = 1,000", f"kl {own:.3g}", f"kl {its:.3g}", result, "kl under 1", own < 1

    def fashion(self) -> Iterator[tuple]:
        (data,) = numbers(once(peer(STREAMED, "make", self.folder)))
        sizes = ("default", 20000), ("default", 60000), (LARGE_K, 60000)
        third, own, large = (timed_within(once(peer(STREAMED, "fit", self.folder, *size))) for size in sizes)
        its = timed_within(once(peer(STREAMED, "peer", self.folder)))
        (own_nll, *own_each, _), (its_nll, *its_each, _) = numbers(own), numbers(its)
        agree("the NLL on Fashion-MNIST", own_nll, its_nll, 0.1 * its_nll)
        for work, fit, share, most in (("the default fit", own, 0.7, 2000), (f"k = {LARGE_K:,}", large, 1, 4000)):
            ratio = fit.seconds / its.seconds
            met = ratio <= share and fit.megabytes < most
            yield f"Fashion-MNIST, {work}", fit, its, f"{ratio:.2f}× the time", f"{share}×, under {most:,} MB", met
        for work, *times, target in zip(("Each of 2,000 predictions", "One alone"), own_each, its_each, (10, 1)):
            speed = times[1] / times[0]
            yield work, *(f"{1000 * each:.2f} ms" for each in times), f"{speed:.1f}× as fast", f"{target}×", speed >= target
        time, memory = own.seconds / third.seconds, (own.megabytes - data) / (third.megabytes - data)
        result = f"all take {time:.1f}× the time, {memory:.2f}× the memory"
        yield "A third of those images", third, "", result, "3.3×, 1.2×", time <= 3.3 and memory <= 1.2

    def beside_last_release(self, work: str, *arguments: object) -> tuple[Measured, tuple]:
        """What `streamed.py` measured, and its row."""
        command = peer(STREAMED, *arguments)
        before = self.last_release and timed_within(once(["env", f"PYTHONPATH={self.last_release}", *command]))
        own = timed_within(once(command))
        if not before:
            return own, (work, own, "", "", "under 8 GB", own.megabytes < 8000)
        speed = before.seconds / own.seconds
        return own, (work, own, before, f"{speed:.1f}× as fast", "2×, under 8 GB", speed >= 2 and own.megabytes < 8000)

    def audit(self) -> Iterator[tuple]:
        if not (self.folder / "peer.npy").exists():
            yield from self.fashion()
        own, row = self.beside_last_release("The audit of ten images", "audit", self.folder)
        yield row
        passes, gap, _ = numbers(own)
        yield "Its bounds", "", "", f"within {gap:.2%} in {passes:.0f} passes", "1% in 20", gap <= 0.01 and passes <= 20
        *kls, its = numbers(once(peer(STREAMED, "closeness", self.folder, LARGE_K)))
        for work, kl, target in zip(("the default fit", f"k = {LARGE_K:,}"), kls, (8, 100)):
            yield f"`kl_pointwise` of {work}", f"{kl:.3g}", f"{its:.3g}", f"{its / kl:.0f}× closer", f"{target}×", its >= target * kl

    def heads(self) -> Iterator[tuple]:
        if not (self.folder / "fashion.pt").exists():
            once(peer(STREAMED, "make", self.folder))
        both = numbers(once(peer(STREAMED, "head", self.folder)))
        (own_nll, *own), (its_nll, *its) = both[:6], both[6:]
        agree("the NLL of the last layer's posterior", own_nll, its_nll, 0.1 * its_nll)
        works = ["Fashion-MNIST's last layer, the fit"]
        works += [f"Predicting {count}, by {link}" for link in ("probit", "draws") for count in (1, 256)]
        text = "DistilBERT's head, predicting 1", 2, *numbers(once(peer(STREAMED, "text")))
        for work, target, *times in [*zip(works, (2, 1, 1, 2, 2), own, its, strict=True), text]:
            cells = (f"{each:.2f} s" if each > 1 else f"{1000 * each:.2f} ms" for each in times)
            yield work, *cells, f"{times[0] / times[1]:.2f}× the time", f"{target}×", times[0] <= target * times[1]

    def calibration(self) -> Iterator[tuple]:
        if not self.data.is_dir():
            print(f"skipped `calibration`: the public data sets are not in {self.data} (see --data)", file=sys.stderr)
            return
        found = json.loads(once(peer(CALIBRATION, "habits", self.data, self.folder / "habits")).output)
        classes, regressions = found["classification"], found["regression"]
        alone, scaled, constant = classes["alone"], classes["peer"], regressions["peer"]
        # Each is the scores of one kind of network, the way to the posterior, the score, and its least and its most.
        targets = [
            (classes, "default", "nll", None, alone["nll"] - 0.02),
            (classes, "default", "worst loss", None, 0.05),
            (classes, "tuned", "nll", None, scaled["nll"] + 0.01),
            (classes, "default", "shifted nll", None, 0.82 * alone["shifted nll"]),
            (classes, "tuned", "shifted nll", None, 0.97 * scaled["shifted nll"]),
            *((classes, way, "auroc", scaled["auroc"] + 0.025, None) for way in ("default", "tuned")),
            *((classes, way, "changed classes", None, 0) for way in ("default", "tuned")),
            (regressions, "default", "nll", None, constant["nll"] + 0.07),
            (regressions, "tuned", "nll", None, constant["nll"] - 0.03),
            (regressions, "default", "least coverage", 0.9, None),
            (regressions, "tuned", "shifted coverage", 0.92, None),
        ]
        for scores, way, score, least, most in targets:
            work, value = f"30 {'classifiers' if scores is classes else 'regressions'}, {way}: {score}", scores[way][score]
            target, met = (f"from {least:.3f}", value >= least) if most is None else (f"to {most:.3f}", value <= most)
            own = f"{alone[score]:.3f} alone" if scores is classes else ""
            yield work, f"{value:.3f}", f"{scores['peer'][score]:.3f}", own, target, met
        print(json.dumps(found), file=sys.stderr)

    def large_calibration(self) -> Iterator[tuple]:
        if not (self.folder / "fashion.pt").exists():
            once(peer(STREAMED, "make", self.folder))
        if not self.reviews_file:
            print("skipped MiniLM: it needs --reviews", file=sys.stderr)
        works = [("Fashion-MNIST", "fashion", self.folder), ("MiniLM with LoRA", "reviews", self.reviews_file)]
        for work, verb, argument in (each for each in works if each[2]):
            nll = json.loads(once(peer(CALIBRATION, verb, argument)).output)
            result, most = f"{nll['alone']:.3f} alone, {nll['tuned']:.3f} tuned", nll["alone"] + 0.005
            yield f"{work}, default: nll", f"{nll['default']:.3f}", f"{nll['peer']:.3f}", result, f"to {most:.3f}", nll["default"] <= most

    def whole_resnet(self) -> Iterator[tuple]:
        own, row = self.beside_last_release("ResNet-18, `kronecker` on 2,000 images", "resnet")
        agree("the NLL of ResNet-18, beside the network's own", *numbers(own)[:2], 0.5 * numbers(own)[1])
        yield row

    def positions(self) -> Iterator[tuple]:
        if not self.reviews_file:
            print("skipped distilgpt2 and bert-base-NER: they need --reviews", file=sys.stderr)
        works = [("U-Net", "pixels"), ("bert-base-NER", "names", self.reviews_file), ("distilgpt2", "words", self.reviews_file)]
        for work, *arguments in (each for each in works if each[-1]):
            own = once(peer(POSITIONS, *arguments))
            found = json.loads(own.output)
            own.seconds, epochs, forwards = found["seconds"], found["epochs"], found["forwards"]
            work, met = f"{work}, k = {found['k']} from {found['rows']} rows", epochs <= 25 and own.megabytes < 6000
            yield work, own, "", f"{epochs:.1f} epochs", "25, under 6 GB", met
            yield "Each draw of a prediction", "", "", f"{forwards:.1f} forward passes", "5", forwards <= 5
            for condition, nll in ((key, found[key]) for key in ("plain", "shifted") if key in found):
                cells, most = (f"{nll['default']:.4f}", f"{nll['peer']:.4f}", f"{nll['alone']:.4f} alone"), nll["alone"] + 0.02
                yield f"Its {condition} nll", *cells, f"to {most:.4f}", nll["default"] <= most


def main():
    names = ["sweep", "curve", "rows", "compare", "wide", "shapes", "sparse", "widest", "csv"]
    names += ["estimator", "tuned", "reviews", "lenet", "resnet", "digits"]
    long = ["fashion", "audit", "heads", "whole_resnet", "calibration", "large_calibration", "positions"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=names + long, help=f"run only this; {long} run only so")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each command")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data", help="the public data sets")
    parser.add_argument("--reviews", type=Path, help="a CSV of 25,000 reviews, with the columns text and label")
    parser.add_argument("--subspan", type=Path, help="the binary to time, in place of a fresh release build")
    parser.add_argument("--folder", type=Path, help="keeps the files, so that `audit` can use those of `fashion`")
    parser.add_argument("--first-release", type=Path, help="a binary of commit 037f1cb, as the peer of `widest`")
    parser.add_argument("--last-release", type=Path, help="a folder with the package of 0.2.0, as the peer of `audit` and `whole_resnet`")
    options = parser.parse_args()
    if not options.subspan:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
        options.subspan = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/subspan"
    print("| Work | subspan | Peer | Result | Target | |\n|---|---|---|---|---|---|")
    missed = False
    for name in options.only or names:
        with tempfile.TemporaryDirectory() as folder:
            benchmarks = Benchmarks(options.subspan, options.folder or Path(folder), options.repeats, options.data, options.first_release, options.last_release, options.reviews)
            for *cells, met in getattr(benchmarks, name)():
                verdict = {True: "met", False: "**missed**", None: ""}[met]
                print("| " + " | ".join(map(str, [*cells, verdict])) + " |", flush=True)
                missed |= met is False
    sys.exit(missed)


if __name__ == "__main__":
    main()

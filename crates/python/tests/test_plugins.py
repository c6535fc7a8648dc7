"""Python functions as projections and generators, from a script and from the command line."""

import json
import os
import runpy
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import numbers, python, subspan_command, table, write

import subspan

IDEAS = '''
import numpy as np
import subspan

@subspan.projection("sketch", reads=["train_inputs"], random=True, nested=True)
def sketch(view, k, rng, *, rounds: int = 1):
    """A random basis, turned towards the top axes."""
    basis = rng.standard_normal((k, view.features())).T
    for _ in range(rounds):
        basis = view.gram_times("train", basis) + 1e-3 * basis
    q, r = np.linalg.qr(basis)
    return q * np.sign(r.diagonal())

@subspan.generator("ar1")
def ar1(rng, *, d: int = 6, rho: float = 0.5):
    X = rng.standard_normal((30, d)) @ np.linalg.cholesky(rho ** abs(np.subtract.outer(range(d), range(d)))).T
    y = X @ rng.standard_normal(d) + rng.standard_normal(30)
    return X[:20], y[:20], X[20:], y[20:]
'''

STUDY = """
k = [1, 3]
trials = 1000
metrics = ["kl", "kl_floor"]
data = { kind = "ar1" }
projection = [{ kind = "pca" }, { kind = "sketch" }]
sweep = { "projection.sketch.rounds" = [1, 3] }
"""


@pytest.fixture
def ideas():
    write("ideas.py", IDEAS)
    write("study.toml", STUDY)
    return runpy.run_path("ideas.py")


def test_of_two_exceptions_with_the_same_words_the_first_points_is_raised():
    @subspan.projection("touchy")
    def touchy(view, k, rng, level: int = 0):
        if level:
            error = KeyError("no")
            error.level = level
            raise error
        return np.eye(view.features(), k)

    sweep = {"projection.touchy.level": [0, 1, 2]}
    with pytest.raises(KeyError) as caught:
        subspan.run({"k": 1, "data": {"kind": "identity-delta"}, "projection": [touchy], "sweep": sweep})
    assert caught.value.level == 1 and list(caught.value.results.failures) == [1, 2]


def test_a_function_gives_the_same_bytes_from_a_script_and_the_command_on_any_threads(ideas):
    for threads in (1, 2):
        results = subspan.run("study.toml", out=f"script-{threads}", threads=threads)
        subspan_command("run", "study.toml", "--plugin", "ideas.py", "--threads", threads, "--out", f"own-{threads}")
    assert len({numbers(folder) for folder in ("script-1", "script-2", "own-1", "own-2")}) == 1
    once, thrice = (results.value("sketch", "kl", 3, {"projection.sketch.rounds": rounds}) for rounds in (1, 3))
    assert once != thrice
    assert min(once, thrice) > results.value("pca", "kl_floor", 3, {"projection.sketch.rounds": 1}) > 0


def test_a_generators_fifth_value_is_its_reference_rows():
    @subspan.generator("with-reference")
    def with_reference(rng, *, columns: int = 4):
        return rng.standard_normal((9, 4)), np.ones(9), rng.standard_normal((5, 4)), None, np.eye(2, columns)

    @subspan.projection("by-reference", reads=["reference_inputs"])
    def by_reference(view, k, rng):
        assert_allclose(view.gram_times("reference", np.eye(4)), np.diag([1, 1, 0, 0]))
        return np.eye(4, k)

    subspan.check(with_reference)
    study = {"k": 2, "data": {"kind": with_reference}, "projection": [by_reference]}
    assert subspan.run(study).value("by-reference", "kl") > 0
    with pytest.raises(subspan.PluginError, match="2×3 reference inputs"):
        subspan.run(study | {"data": {"kind": with_reference, "columns": 3}})


def test_a_function_has_a_colour_of_its_own_and_may_have_an_option_named_line():
    @subspan.projection("one-axis")
    def one_axis(view, k, rng, *, line: int = 0):
        return np.eye(view.features(), k, -line)

    # PCA takes the first axis of this design, and only the last axis is shifted.
    own = {"kind": one_axis, "line": 3, "marker": "star"}
    study = {"k": [1], "data": {"kind": "identity-delta", "d": 4, "delta": 5}, "projection": ["pca", own]}
    results = subspan.run(study | {"figure": [{"name": "own", "x": "k"}]}, out="out")
    assert results.value("one-axis", "kl_cov") < results.value("pca", "kl_cov")
    assert "#8833EE" in results.figures()["own"]
    assert "differs" not in subspan_command("plot", "out").stderr


def test_numpys_pca_scores_as_the_built_in_one():
    @subspan.projection("by-svd", reads=["train_inputs", "rows"], nested=True)
    def by_svd(view, k, rng):
        return np.linalg.svd(view.rows())[2][:k].T

    results = subspan.compare(*table(), *table(seed=1), k=[1, 3], projections=["pca", by_svd], metrics="kl")
    assert results.value("by-svd", "kl", 3) == pytest.approx(results.value("pca", "kl", 3), 1e-9)


def test_the_view_agrees_with_the_dense_formulas():
    X, y = table(40)
    X, test = X[:30] / X.std(0) - 10, X[30:] / X.std(0) - 10
    covariance = np.linalg.inv(X.T @ X / 4 + np.eye(12) / 9)
    seen = {}

    @subspan.projection("look", reads=["train_inputs", "test_inputs", "labels", "model", "rows"])
    def look(view, k, rng):
        modes = view.modes("test")
        seen.update(view=view, moment=view.cross_moment(), values=view.singular_values(), labels=view.labels())
        seen.update(mean=view.posterior_mean(), covariance=view.posterior_covariance_times(np.eye(12)))
        seen.update(gram=view.gram_times("test", np.eye(12)), rows=view.rows("test"), variances=modes.variances())
        return view.principal_axes(k)

    subspan.Regression(X, y[:30], noise_sd=2, prior_sd=3).at(test).basis(look, 2)
    expected = {"moment": X.T @ y[:30], "values": np.linalg.svd(X)[1], "labels": y[:30], "covariance": covariance}
    expected |= {"mean": covariance @ X.T @ y[:30] / 4, "gram": test.T @ test, "rows": test}
    expected["variances"] = np.linalg.eigvalsh(test @ covariance @ test.T)[::-1] / 4
    for name, value in expected.items():
        assert_allclose(seen[name], value, rtol=1e-6, atol=1e-9, err_msg=name)
    with pytest.raises(RuntimeError, match="during the call"):
        seen["view"].cross_moment()


def test_sound_functions_pass_the_checks_and_broken_ones_fail_them(ideas):
    subspan.check(ideas["sketch"], rounds=2)
    subspan.check("ar1", d=3)
    unseeded = np.random.default_rng(0)
    for declared, function, check in (
        ({}, lambda view, k, rng: np.ones((2, k)), "shape"),
        ({}, lambda view, k, rng: np.full((view.features(), k), np.nan), "finite"),
        ({"random": True}, lambda view, k, rng: unseeded.random((view.features(), k)), "same-seed"),
        ({"nested": True}, lambda view, k, rng: np.eye(view.features())[:, -k:], "nested"),
        ({"reads": ["labels"]}, lambda view, k, rng: np.eye(view.features(), k), "reads"),
    ):
        with pytest.raises(subspan.ConformanceError) as caught:
            subspan.check(subspan.projection("broken", **declared)(function))
        assert check in caught.value.names
    with pytest.raises(subspan.ConformanceError, match="same-seed"):
        subspan.check(subspan.generator("broken")(lambda rng: ideas["ar1"](unseeded)))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda view, k, rng: view.principal_axes(k), r'add "train_inputs" to its `reads`'),
        (lambda view, k, rng: rng.random((12, k)), "random=True"),
        (lambda view, k, rng: None, "it is None"),
        (lambda view, k, rng: np.ones(12), r"shape \(12,\)"),
    ],
)
def test_a_broken_promise_is_named(function, words):
    with pytest.raises(subspan.PluginError, match=words):
        subspan.compare(*table(), k=2, projections=[subspan.projection("mine")(function)])


def test_an_exception_comes_back_with_its_traceback():
    faulty = 'import subspan\n@subspan.projection("sketch")\ndef faulty(view, k, rng):\n    return 1 / 0\n'
    write("faulty.py", faulty)
    with pytest.raises(ZeroDivisionError) as caught:
        subspan.compare(*table(), k=2, projections=[runpy.run_path("faulty.py")["faulty"]])
    assert traceback.extract_tb(caught.tb)[-1].line == "return 1 / 0"
    assert '"sketch"' in caught.value.__notes__[0]

    write("study.toml", 'k = 1\ndata.kind = "shifted"\nprojection = [{ kind = "sketch" }]')
    said = subspan_command("run", "study.toml", "--plugin", "faulty.py", status=1).stderr
    assert "line 4, in faulty" in said and "ZeroDivisionError" in said


def test_keywords_are_options_that_the_command_shows_and_checks(ideas):
    plugin = ["--plugin", "ideas.py"]
    listed = subspan_command("list", *plugin).stdout
    assert all(words in listed for words in ("turned towards the top axes", "rounds = 1", "rho = 0.5"))
    assert '"rho"' in json.dumps(json.loads(subspan_command("schema", *plugin).stdout))
    for setting, words in (("data.ro=1", "did you mean `rho`"), ("data.d=1.5", "a whole number")):
        assert words in subspan_command("check", "study.toml", *plugin, "--set", setting, status=2).stderr
    assert "unknown kind" in subspan_command("run", "study.toml", status=2).stderr


def test_shards_merge_and_resume_but_not_after_the_plugin_changes(ideas):
    run = ["run", "study.toml", "--plugin", "ideas.py", "--set", "trials=200"]
    subspan_command(*run, "--out", "whole")
    for shard in ("0/2", "1/2"):
        subspan_command(*run, "--out", "parts", "--shard", shard)
    subspan_command("merge", "parts")
    assert numbers("parts") == numbers("whole")

    calls = Path("calls")
    counting = IDEAS.replace("    q, r =", "    open('calls', 'a').close()\n    q, r =")
    for source, is_computed in ((counting, True), (counting, False), (counting + "# changed", True)):
        write("ideas.py", source)
        subspan_command(*run, "--out", "again", "--shard", "1/2")
        assert calls.exists() == is_computed
        calls.unlink(missing_ok=True)


def test_a_run_records_the_plugin_files_that_it_used(ideas):
    write("ideas.py", "import beside\n" + IDEAS)
    write("beside.py", "")
    write("unused.py", 'import subspan\nsubspan.projection("unused")(lambda view, k, rng: None)')
    job = ["study.toml", "--plugin", "ideas.py", "--plugin", "unused.py", "--set", "trials=2"]
    subspan_command("run", *job, "--out", "out", "--shard", "0/1")
    subspan_command("merge", "out")
    beside, own = json.loads(Path("out/run.json").read_text())["plugins"]
    # BLAKE3's published hash of no bytes.
    assert beside == {"path": "beside.py", "blake3": "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262"}
    assert own["path"] == "ideas.py" and own["blake3"] in Path("out/report.html").read_text(encoding="utf-8")


def test_slurms_jobs_start_this_environment_with_the_plugin(ideas):
    # Runs each task of a job at once, in another folder and without this environment on the path.
    sbatch = """\
    #!/bin/sh
    script=$(cat); cd /
    case $script in *--array=0-1*) tasks="0 1";; *) tasks=0;; esac
    for task in $tasks; do SLURM_ARRAY_TASK_ID=$task PATH=/usr/bin:/bin sh -c "$script" >&2 || exit 1; done
    echo 7
    """
    write("sbatch", sbatch)
    os.chmod("sbatch", 0o755)
    job = ["study.toml", "--plugin", "ideas.py", "--set", "trials=200"]
    assert sys.prefix in subspan_command("slurm", *job, "--shards", 2, "--dry-run").stdout
    environment = os.environ | {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
    subspan_command("slurm", *job, "--shards", 2, "--out", "cluster", env=environment)
    subspan_command("run", *job, "--out", "here")
    assert numbers("cluster") == numbers("here")


def test_new_makes_an_experiment_and_a_crate():
    subspan_command("new", "experiment", "first.toml")
    subprocess.run([sys.executable, "-m", "subspan", "check", "first.toml"], check=True)
    subspan_command("new", "projection", "idea", "--subspan", "https://example.org/subspan.git")
    assert 'git = "https://example.org/subspan.git"' in Path("idea/Cargo.toml").read_text()


def test_a_failing_point_raises_but_the_others_are_saved(ideas):
    @subspan.projection("fragile")
    def fragile(view, k, rng, *, ridge: float = 1.0):
        return np.linalg.cholesky(ridge * np.eye(view.features()))[:, :k]

    keys = {"k": 2, "trials": 5, "keep_trials": True, "data": ideas["ar1"], "projection": ["pca", fragile]}
    with pytest.raises(np.linalg.LinAlgError) as caught:
        subspan.run(keys | {"sweep": {"projection.fragile.ridge": [1, -1]}}, out="out")
    good, bad = ({"projection.fragile.ridge": ridge} for ridge in (1, -1))
    alone = subspan.run(keys).value("fragile", "kl", 2)
    for results in (caught.value.results, subspan.load_results("out")):
        assert list(results.failures) == [1]
        assert results.value("fragile", "kl", 2, good) == alone
        assert results.trials("fragile", "kl", 2, good).mean() == pytest.approx(alone)
        with pytest.raises(subspan.InputError, match="failed"):
            results.value("fragile", "kl", 2, bad)


@pytest.mark.parametrize("family", ["projection", "generator"])
def test_a_new_python_plugin_passes_its_checks_and_runs_its_study(family):
    advice = subspan_command("new", family, "random", "--python").stdout.splitlines()
    assert advice[-2:] == ["  cd random", "  subspan run experiment.toml --plugin plugin.py"]
    python("import runpy; runpy.run_path('plugin.py', run_name='__main__')", cwd="random")
    subspan_command(*advice[-1].split()[1:], cwd="random")
    results = subspan.load_results("random/results/experiment")
    assert ("random" in results.projections) == (family == "projection") and list(results.figures()) == ["kl"]


def test_an_experiments_math_is_the_default_for_figures_and_tables():
    projection = {"kind": "pca", "legend": r"$\lambda_0$"}
    results = subspan.run({"math": True, "k": [1, 2], "data": {"kind": "shifted"}, "projection": [projection]})
    assert "λ<sub>0</sub>" in results.table(format="markdown") and "lambda" in results.table(
        format="markdown", math=False
    )
    assert "lambda" not in results.figure(x="k") and "lambda" in results.figure(x="k", math=False)

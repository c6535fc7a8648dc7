"""Ctrl-C, a full disk and a passing failure cost no finished work, and leave nothing running."""

import os
import signal
import threading
from pathlib import Path

import pytest
from support import numbers, python, subspan_command, table, write

import subspan

STUDY = {"k": 2, "trials": 40, "figure": [], "data": {"kind": "shifted", "d": 5}, "projection": ["idea"]}


@pytest.fixture(autouse=True)
def usual_ctrl_c():
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


def press_ctrl_c_and_go_on():
    os.kill(os.getpid(), signal.SIGINT)
    while True:
        threading.Event().wait(0.01)


class Idea:
    """A projection that counts its calls, and presses Ctrl-C during one."""

    def __init__(self, interrupted_call):
        self.calls, self.scale = 0, 1.0

        @subspan.projection("idea", random=True)
        def idea(view, k, rng):
            self.calls += 1
            if self.calls == interrupted_call:
                press_ctrl_c_and_go_on()
            return self.scale * rng.normal(size=(view.features(), k))

        with pytest.raises(KeyboardInterrupt):
            subspan.run(STUDY, out="out", threads=1)
        self.calls = interrupted_call + 1

    def calls_of(self, **how):
        before = self.calls
        subspan.run(STUDY, threads=1, **how)
        return self.calls - before


def test_a_run_resumes_with_the_same_numbers():
    idea = Idea(31)
    # 15 blocks of two trials are saved, and one of them is checked.
    assert idea.calls_of(out="out") == 12
    assert idea.calls_of(out="whole") == 40
    assert numbers("out") == numbers("whole") and not Path("out/progress.jsonl").exists()


def test_a_run_starts_over_if_asked_or_if_a_value_that_its_function_reads_has_changed():
    assert Idea(31).calls_of(out="out", fresh=True) == 40
    idea = Idea(31)
    idea.scale = 2.0
    assert idea.calls_of(out="out") == 42


def test_a_run_starts_over_if_the_code_has_changed():
    Idea(31)

    @subspan.projection("idea", random=True)
    def idea(view, k, rng):
        return rng.normal(size=(view.features(), k))

    assert "starting afresh" in subspan.run(STUDY, out="out").notes[0]


def test_results_that_cannot_be_saved_come_with_the_exception():
    script = """
    import resource, subspan
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
    try:
        subspan.run({"k": 2, "trials": 1, "data": {"kind": "shifted", "d": 5}, "projection": ["pca"]}, out="out")
    except OSError as error:
        print(error.results.ks)
    """
    assert python(script).stdout == "[2]\n"


def test_ctrl_c_ends_a_function_before_the_call_returns():
    ended = []

    @subspan.generator("endless")
    def endless(rng):
        try:
            press_ctrl_c_and_go_on()
        finally:
            ended.append(True)

    with pytest.raises(KeyboardInterrupt):
        subspan.run(STUDY | {"data": {"kind": "endless"}, "projection": ["pca"]})
    assert ended == [True]


def test_ctrl_c_ends_a_long_built_in_projection():
    script = """
    import os, signal, threading, subspan
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    endless = {"kind": "sgd-pca", "burn_in": 10**7, "batch": 1000}
    try:
        subspan.run({"k": 2, "data": {"kind": "shifted"}, "projection": [endless]})
    except KeyboardInterrupt:
        print("interrupted")
    """
    assert python(script, timeout=120).stdout == "interrupted\n"


def test_a_shard_tries_a_failed_block_again():
    plugin = """
    import os, subspan
    @subspan.projection("idea", random=True)
    def idea(view, k, rng):
        if os.path.exists("busy"):
            os.remove("busy")
            raise MemoryError
        return rng.normal(size=(view.features(), k))
    """
    study = """
    k = 2
    trials = 4
    figure = []
    data = { kind = "shifted", d = 5 }
    projection = [{ kind = "idea" }]
    sweep = { "data.delta" = [0, 1] }
    """
    for name, text in {"idea.py": plugin, "study.toml": study, "busy": ""}.items():
        write(name, text)
    common = "study.toml", "--plugin", "idea.py", "--out"
    shard = "run", *common, "parts", "--threads", 1, "--shard"
    only_second = "slurm", *common, "parts", "--shards", 2, "--dry-run", "--", "--array=1"
    subspan_command(*shard, "0/2")
    subspan_command(*only_second, status=2)
    assert "1 of 2 blocks are already done" in subspan_command(*shard, "0/2").stderr
    subspan_command(*only_second)
    subspan_command(*shard, "1/2")
    subspan_command("merge", "parts")
    subspan_command("run", *common, "whole")
    assert numbers("parts") == numbers("whole")


def test_a_model_is_not_saved_over_other_files():
    write("notes.npz", "text")
    with pytest.raises(subspan.InputError, match="is not a model"):
        subspan.fit(*table(), k=2).save("notes.npz")
    assert Path("notes.npz").read_text() == "text"

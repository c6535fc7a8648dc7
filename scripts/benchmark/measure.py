"""Times whole processes, in turn, and records their peak memory."""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass


@dataclass
class Measured:
    seconds: float
    megabytes: float
    output: str
    estimate: int | None = None

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB" + (f" (of {self.estimate})" if self.estimate else "")


def once(command):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read()}")
        return Measured(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024), output.read())


def in_turn(commands, repeats):
    """The median time and the largest memory of each. A first round warms the file cache and is not counted."""
    rounds = [[once(command) for command in commands] for _ in range(repeats + 1)][1:]
    return [
        Measured(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs), runs[-1].output)
        for runs in zip(*rounds)
    ]

"""Follows the README and the docs as a reader would, page by page, and holds the docs to each other.

With `SUBSPAN_WRITE_EXAMPLES=1`, the pictures in docs/guide-figures are first replaced by those that the pages draw.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import COMMAND, ROOT, subspan_command

ALL_PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# tests/docs.rs alone covers a page that needs no Python and shows no output.
PAGES = [page for page in ALL_PAGES if re.search(r"^```(python|shell|console|output)$", page.read_text(), re.M)]
PICTURES = ROOT / "docs/guide-figures"
END_OF_BLOCK = "--- end of block ---"
# The README starts the command through cargo, which must not build anything here.
CARGO = """cargo() { [ "$1 $2 $3" = 'run --release --' ]; shift 3; subspan "$@"; }\n"""


def blocks(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\S*)\n(.*?)^```", page.read_text(), re.S | re.M)


def step(language, text):
    """The Python that does what a reader does with a block. One whose first line names a file is saved as that file."""
    if named := re.match(r"# (\S+\.(py|toml))\n", text):
        return f"__import__('pathlib').Path({named[1]!r}).write_text({text!r})"
    if language in ("sh", "shell", "console"):
        commands = CARGO + re.sub(r"^\$ ", "", text, flags=re.M)
        return f"__import__('subprocess').run(['sh', '-ec', {commands!r}], check=True)"
    return text if language == "python" else ""


def follow(page):
    """Takes a page's steps in order, in the current folder. Returns what each block printed."""
    for folder in ("examples", "experiments"):
        shutil.copytree(ROOT / folder, folder)
    script = "".join(f"{step(*block)}\nprint({END_OF_BLOCK!r})\n" for block in blocks(page))
    done = subprocess.run(
        [sys.executable, "-u", "-c", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"},
    )
    assert done.returncode == 0, done.stdout
    return done.stdout.split(f"{END_OF_BLOCK}\n")


def is_excerpt(shown, printed):
    """Whether those whole lines were printed, where "…" stands for any text."""
    pattern = ".*".join(map(re.escape, re.split(r"\s*…\s*", shown.rstrip())))
    return re.search(rf"^{pattern}$", re.sub(r" +$", "", printed, flags=re.M), re.S | re.M) is not None


def look_alike(picture, other):
    """Rounding differs between CPUs, which may move the edge of a line by a part of a pixel."""
    first, second = (np.asarray(Image.open(path).convert("RGB"), int) for path in (picture, other))
    return first.shape == second.shape and np.mean(abs(first - second).max(axis=2) > 100) < 1e-4


def pictures_on(page):
    return re.findall(rf"\]\((?:docs/)?{PICTURES.name}/([^)]+)\)", page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_prints_and_draws_what_it_shows(page):
    if "import torch" in page.read_text():
        pytest.importorskip("torch")
    printed = follow(page)
    for index, (language, text) in enumerate(blocks(page)):
        if language == "output":
            assert is_excerpt(text, printed[index - 1]), printed[index - 1]
    for name in pictures_on(page):
        drawn = next(Path().rglob(name))
        if os.environ.get("SUBSPAN_WRITE_EXAMPLES"):
            shutil.copyfile(drawn, PICTURES / name)
        assert look_alike(drawn, PICTURES / name), f"{name} is stale; set SUBSPAN_WRITE_EXAMPLES=1"


def test_each_guide_figure_is_on_a_page_that_is_followed():
    assert {name for page in PAGES for name in pictures_on(page)} == {path.name for path in PICTURES.iterdir()}


def test_the_readme_shows_the_projection_that_new_writes():
    subspan_command("new", "projection", "my-idea", "--subspan", ROOT)
    assert dict(blocks(ROOT / "README.md"))["rust"] in Path("my-idea/src/lib.rs").read_text()


@pytest.mark.parametrize("module", ["subspan", "subspan.torch"])
def test_the_api_reference_has_every_public_name(module):
    page = (ROOT / f"docs/api/{module.split('.')[-1]}.md").read_text()
    assert sorted(re.findall(rf"^::: {module}\.(\w+)$", page, re.M)) == sorted(pytest.importorskip(module).__all__)


def figures(text):
    """Each number, with its unit if it has one."""
    return set(re.findall(r"(?<![\w.,])\d(?:[\d,.]*\d)?(?:%|\s(?:m?s|[MG]B|minutes)\b)?", " ".join(text.split())))


def test_the_readmes_figures_stand_on_the_pages_that_it_links():
    section = (ROOT / "README.md").read_text().split("## Findings\n")[1].split("\n## ")[0]
    findings = section.split("\n- ")[1:]
    assert findings
    for finding in findings:
        page = re.search(r"\]\((docs/[\w-]+\.md)", finding)[1]
        assert not figures(finding) - figures((ROOT / page).read_text()), page

"""Runs the Python examples of the README and the docs, page by page, and holds the docs to each other."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND, ROOT

PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page):
    """A block whose first line names a file is saved as that file. The other Python blocks are one script."""
    if "import torch" in page.read_text():
        pytest.importorskip("torch")
    for folder in ("examples", "experiments"):
        shutil.copytree(ROOT / folder, folder)
    script, commands = "", ""
    for language, text in re.findall(r"^```(\S*)\n(.*?)^```", page.read_text(), re.S | re.M):
        if named := re.match(r"# (\S+\.(py|toml))\n", text):
            Path(named[1]).write_text(text)
        elif language == "python":
            script += text
        elif language == "console":
            commands += text
    assert script
    environment = os.environ | {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"}
    for command in ([sys.executable, "-c", script], ["sh", "-ec", commands.replace("$ ", "")]):
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("module", ["subspan", "subspan.torch"])
def test_the_api_reference_has_every_public_name(module):
    page = (ROOT / f"docs/api/{module.split('.')[-1]}.md").read_text()
    assert sorted(re.findall(rf"^::: {module}\.(\w+)$", page, re.M)) == sorted(pytest.importorskip(module).__all__)


def figures(text):
    """Each number, with its unit if it has one."""
    return set(re.findall(r"(?<![\w.,])\d(?:[\d,.]*\d)?(?:%|\s(?:m?s|[MG]B|minutes)\b)?", " ".join(text.split())))


def test_the_readmes_figures_stand_on_the_pages_that_it_links():
    section = (ROOT / "README.md").read_text().split("## Findings and limits\n")[1].split("\n## ")[0]
    *findings, limits = section.split("\n- ")[1:]
    assert findings and limits.startswith("**Limits")
    for finding in findings:
        page = re.search(r"\]\((docs/[\w-]+\.md)", finding)[1]
        assert not figures(finding) - figures((ROOT / page).read_text()), page

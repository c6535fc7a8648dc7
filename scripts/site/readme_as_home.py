"""A MkDocs hook that makes the README the site's first page."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
LICENCES = ("LICENSE-MIT", "LICENSE-APACHE", "crates/report/FONT-LICENSE")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    page = (ROOT / "README.md").read_text(encoding="utf-8").replace("](docs/", "](")
    for path in LICENCES:
        name = f"{Path(path).name}.txt"
        page = page.replace(f"]({path})", f"]({name})")
        files.append(File.generated(config, name, abs_src_path=str(ROOT / path)))
    files.append(File.generated(config, "index.md", content=page))
    return files

#!/usr/bin/env bash
# Builds the wheel, installs it into an environment of its own, and runs ruff, mypy and pytest, which gets the arguments.
# It also builds the documentation site, which fails on a broken link or anchor.
# The environment is kept between runs, in SUBSPAN_VENV or else in the user's cache. It needs python3, 3.11 or later.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${SUBSPAN_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/subspan/venv}
requirements=crates/python/tests/requirements.txt

if ! cmp -s "$requirements" "$venv/requirements.txt"; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$requirements"
    cp "$requirements" "$venv/requirements.txt"
fi
PATH=$venv/bin:$PATH

ruff check
mypy
mkdocs build
PYO3_PYTHON=$venv/bin/python cargo clippy -p subspan-python --features extension --locked -- -D warnings

# In the dev profile, whose dependencies the Rust tests have built already.
wheels=${CARGO_TARGET_DIR:-target}/wheels/dev
rm -rf "$wheels"
maturin build --quiet --profile dev --compatibility linux --out "$wheels"
pip install --quiet --disable-pip-version-check --force-reinstall --no-deps "$wheels"/subspan-*-abi3-*.whl
pytest -q "$@"

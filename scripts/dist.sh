#!/usr/bin/env bash
# Builds the source archive, and from that a wheel that a package index takes, into dist/. It uploads nothing.
# usage: dist.sh [PROFILE]      cargo's profile, by default release. It needs maturin: pip install maturin
set -euo pipefail
cd "$(dirname "$0")/.."
profile=${1:-release}

# The archive is unpacked elsewhere, but can still reuse the compiled dependencies. Its files have an old date, so an
# earlier build of our own crates would pass for a build of them.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
cargo clean --workspace --profile "$profile"
maturin build --sdist --compatibility pypi --profile "$profile" --out dist

#!/usr/bin/env bash
# Installs subspan from a path and from a git URL, uses each copy in an empty folder, and packages every crate.
# The git install sees only what is committed.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$(pwd -P)
target=$(mkdir -p "${CARGO_TARGET_DIR:-target}" && cd "${CARGO_TARGET_DIR:-target}" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# try NAME SOURCE: uses the copy that was installed as NAME, whose new crates must depend on SOURCE.
try() (
    mkdir "$scratch/$1/empty" && cd "$scratch/$1/empty"
    PATH="$scratch/$1/bin:$PATH"
    subspan new experiment first.toml
    subspan run first.toml
    subspan compare "$root/examples/sensors-train.csv" --target strength
    [ -s results/first/kl.png ]
    [ -s results/sensors-train/report.html ]
    subspan new projection idea
    grep -F "$2" idea/Cargo.toml
)

cargo install --locked --path crates/cli --root "$scratch/path" --target-dir "$target"
try path "path = \"$root/crates/cli\""

git clone --quiet "$root" "$scratch/subspan"
git -C "$scratch/subspan" checkout --quiet -B under-test
cargo install --locked --git "file://$scratch/subspan" subspan --root "$scratch/git" --target-dir "$target"
try git "git = \"file://$scratch/subspan\""

cargo package --workspace --locked --allow-dirty
echo "subspan installs and packages"

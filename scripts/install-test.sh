#!/usr/bin/env bash
# Installs subspan from a path and from a git URL, uses each copy in an empty folder, and packages every crate.
# The git install sees only what is committed.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$(pwd -P)
# A folder of its own, so that no build from the temporary clone is mistaken for one of this tree.
target=${CARGO_TARGET_DIR:-target}/install-test
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# install NAME SOURCE…: the dependencies are built once, but subspan's own crates each time.
install() {
    [ ! -d "$target" ] || cargo clean --release --workspace --target-dir "$target"
    cargo install --locked --root "$scratch/$1" --target-dir "$target" "${@:2}"
}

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

install path --path crates/cli
try path "path = \"$root/crates/cli\""

git clone --quiet "$root" "$scratch/subspan"
git -C "$scratch/subspan" checkout --quiet -B under-test
install git --git "file://$scratch/subspan" subspan
try git "git = \"file://$scratch/subspan\""
# The new crate must find both of its dependencies at that URL.
cargo fetch --manifest-path "$scratch/git/empty/idea/Cargo.toml"

# Cargo keeps the crates that it unpacks for one target folder and version, and would verify against those stale ones.
cargo package --workspace --locked --allow-dirty --target-dir "$scratch/package"
echo "subspan installs and packages"

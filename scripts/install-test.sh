#!/usr/bin/env bash
# Installs subspan from a path and from a git URL, uses each copy in an empty folder, and packages every crate.
# With SUBSPAN_TEST_PIP set, pip installs it from git as well. The git installs see only what is committed.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/shared-builds.sh

# A copy of the built dependencies, so that no build from the temporary clone is mistaken for one of this tree.
mkdir -p "$CARGO_TARGET_DIR/debug" "$scratch/target"
cp -a "$CARGO_TARGET_DIR/debug" "$scratch/target"
CARGO_TARGET_DIR=$scratch/target

# install NAME SOURCE…: in the dev profile, whose dependencies are built already.
install() {
    cargo install --debug --locked --root "$scratch/$1" --target-dir "$CARGO_TARGET_DIR" "${@:2}"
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
cargo clean --workspace
install git --git "file://$scratch/subspan" subspan
try git "git = \"file://$scratch/subspan\""
# The new crate must find both of its dependencies at that URL.
cargo fetch --manifest-path "$scratch/git/empty/idea/Cargo.toml"

# pip builds in the dev profile too. Its copy gets an environment with nothing else in it.
if [ -n "${SUBSPAN_TEST_PIP:-}" ]; then
    python3 -m venv "$scratch/pip"
    MATURIN_PEP517_ARGS="--profile dev" "$scratch/pip/bin/pip" install --quiet "git+file://$scratch/subspan"
    try pip "git = \"file://$scratch/subspan\""
    "$scratch/pip/bin/python" -c 'import subspan; print(subspan.compare([[1], [2], [4], [3], [5]], [1, 2, 3, 4, 6]).ks)'
fi

# Cargo's own verification would build the dependencies again for each crate. Checking the unpacked crates together
# shows the same: that each holds all that it needs.
cargo package --workspace --exclude subspan-python --locked --allow-dirty --no-verify --target-dir "$scratch/package"
mkdir "$scratch/unpacked" && cd "$scratch/unpacked"
printf '[workspace]\nresolver = "3"\nmembers = ["subspan-*"]\n\n[patch.crates-io]\n' >Cargo.toml
for archive in "$scratch"/package/package/*.crate; do
    # With the present time, so that no earlier build passes for one of these.
    tar -xmzf "$archive"
    folder=$(basename "$archive" .crate)
    echo "${folder%-*} = { path = \"$folder\" }" >>Cargo.toml
done
cp "$root/Cargo.lock" .
cargo check --workspace

echo "subspan installs and packages"

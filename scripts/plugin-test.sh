#!/usr/bin/env bash
# Follows docs/plugins.md outside the workspace: generates a projection, builds it, passes its tests, runs its
# experiment and sees it ranked. Then breaks it on purpose, to see how the binary reports that. Last, it builds
# and runs a new generator, and a plugin as the first release generated it.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/shared-builds.sh

# expect STATUS PATTERN ARGUMENTS…: the plugin's binary exits with STATUS, and prints a line that matches.
expect() {
    local status=0 output
    output=$(cargo run --quiet -- "${@:3}" 2>&1) || status=$?
    if [ "$status" != "$1" ] || ! grep -Eq -- "$2" <<<"$output"; then
        printf '%s\nexpected exit %s and /%s/ from: %s\n' "$output" "$1" "$2" "${*:3}" >&2
        exit 1
    fi
}

# A plain `cargo build` would pick other features for the shared dependencies than the tests did.
[ -n "${SUBSPAN:-}" ] || cargo build --workspace --all-targets --locked
"${SUBSPAN:-$CARGO_TARGET_DIR/debug/subspan}" new projection "$scratch/my-idea"
cd "$scratch/my-idea"
[ "$(wc -l <src/lib.rs)" -lt 40 ]
share_builds
cargo test
if cargo tree --no-default-features --prefix none | grep -q '^subspan v'; then
    echo "the plugin's library depends on the whole of subspan" >&2
    exit 1
fi

expect 0 'my-idea' run experiment.toml
grep -q '^15,my-idea,kl,' results/experiment/results.csv
expect 0 '^ +[0-9]+ +my-idea ' compare "$root/examples/sensors-train.csv" --target strength
expect 0 'rounds = 1' list
expect 0 '"rounds"' schema
expect 2 'did you mean `rounds`' check experiment.toml --set projection.my-idea.round=2

# The same crate as a replacement for a built-in, with a fault for each of two values of its option.
sed -i.sound -e 's|// Your idea goes here.*|assert!(self.rounds != 7, "seven"); if self.rounds == 8 { return Ok(Basis::zeros(1, 1)); }|' src/lib.rs
echo 'subspan_projection::register!("pls", MyIdeaProjection);' >>src/lib.rs
printf 'k = 2\ndata = { kind = "shifted" }\nprojection = [{ kind = "pls" }]\n' >faulty.toml
expect 0 'replaces the built-in projection "pls"' run faulty.toml
expect 1 'trial 1 \(at projection.pls.rounds = 7\): projection "pls": it panicked: seven' \
    run faulty.toml --set 'sweep.projection.pls.rounds=[1, 7]'
expect 1 'trial 1: projection "pls": it returned a 1×1 basis' run faulty.toml --set projection.pls.rounds=8

echo 'subspan_projection::register!("my-idea", my_idea_projection::MyIdeaProjection);' >>src/main.rs
expect 1 'both register the projection "my-idea"' list

"${SUBSPAN:-$CARGO_TARGET_DIR/debug/subspan}" new generator "$scratch/my-walk"
cd "$scratch/my-walk"
share_builds
cargo test
expect 0 'data.drift' run experiment.toml
grep -q '^2,5,pca,kl,' results/experiment/results.csv
expect 0 'drift = 0' list
expect 2 'data.d = 0: give at least 1' check experiment.toml --set data.d=0

cp -R "$root/tests/fixtures/v1/plugin" "$scratch/first-idea"
cd "$scratch/first-idea"
manifest=$(<Cargo.toml.in)
echo "${manifest//ROOT/$root}" >Cargo.toml
cp "$root/Cargo.lock" .
share_builds
cargo test
expect 0 'first-idea' run experiment.toml
echo "the generated plugins work"

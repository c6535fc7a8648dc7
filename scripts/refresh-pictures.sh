#!/bin/sh
# Runs the experiments, and replaces docs/pictures/ with the figures that README.md and docs/*.md show.
# It builds the release binary, unless SUBSPAN names one.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

subspan() {
    if [ -n "${SUBSPAN:-}" ]; then
        "$SUBSPAN" "$@"
    else
        cargo run --release --locked --quiet --manifest-path "$root/Cargo.toml" --bin subspan -- "$@"
    fi
}

subspan run "$root"/experiments/*.toml "$root"/experiments/*/*.toml --out "$work/results" >/dev/null

# Gathered first, so that a picture that no experiment makes leaves the old ones in place.
mkdir "$work/pictures"
for name in $(grep -ohE 'pictures/[A-Za-z0-9_.-]+\.(svg|png)' "$root/README.md" "$root"/docs/*.md | sort -u); do
    set -- "$work"/results/*/"${name#pictures/}"
    if [ $# -ne 1 ] || [ ! -f "$1" ]; then
        echo "error: the docs show $name, which exactly one experiment must make" >&2
        exit 1
    fi
    cp "$1" "$work/pictures/"
done
rm -rf "$root/docs/pictures"
mv "$work/pictures" "$root/docs/pictures"
du -sh "$root/docs/pictures"

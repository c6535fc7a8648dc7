# Sourced at the repository's root by scripts that build elsewhere. It sets `root`, and makes the folder `scratch`,
# in which cargo reuses the dependencies that the workspace has compiled.
root=$(pwd -P)
CARGO_TARGET_DIR=$(mkdir -p "${CARGO_TARGET_DIR:-target}" && cd "${CARGO_TARGET_DIR:-target}" && pwd)
export CARGO_TARGET_DIR
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# A build is reused only under the same profile, so everything in `scratch` gets the workspace's.
mkdir "$scratch/.cargo"
sed -n '/^\[profile\.dev\]/,$p' Cargo.toml >"$scratch/.cargo/config.toml"

# share_builds: has cargo check the manifest in this folder as it is, then takes its own profiles out.
share_builds() {
    cargo metadata --no-deps --format-version 1 >/dev/null
    sed -i.whole '/^\[profile\.dev\]/,$d' Cargo.toml
}

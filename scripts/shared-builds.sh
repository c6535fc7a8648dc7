# Sourced at the repository's root by scripts that build elsewhere. It sets `root`, and makes the folder `scratch`,
# in which cargo reuses the dependencies that the workspace has compiled.
root=$(pwd -P)
CARGO_TARGET_DIR=$(mkdir -p "${CARGO_TARGET_DIR:-target}" && cd "${CARGO_TARGET_DIR:-target}" && pwd)
export CARGO_TARGET_DIR
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# A build is reused only under the same profile, and a configuration file overrides a manifest's.
mkdir "$scratch/.cargo"
sed -n '/^\[profile\.dev\]/,$p' Cargo.toml | sed 's/^"\*" = {/& opt-level = 1,/' >"$scratch/.cargo/config.toml"

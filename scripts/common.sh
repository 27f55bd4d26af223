# shellcheck shell=bash
# What the other scripts share. Sourcing it moves to the repository's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Builds and test runners live outside the clone, so that a new clone starts warm.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/provost-build
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$tools/target}
command -v cargo >/dev/null || PATH=$HOME/.cargo/bin:$PATH

has() { command -v "$1" >/dev/null; }

# Installs Debian's PACKAGE for each TEST=PACKAGE whose test fails.
need() {
  local pair missing=() sudo=()
  for pair; do
    eval "${pair%=*}" >/dev/null 2>&1 || missing+=("${pair##*=}")
  done
  ((${#missing[@]})) || return 0
  if ! has apt-get; then
    echo "error: install your system's equivalent of these Debian packages: ${missing[*]}" >&2
    exit 1
  fi
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# What it takes to build Provost and run its demo.
need_basics() {
  if ! has cargo; then
    echo "error: Provost needs Rust 1.95 or later; see https://rustup.rs" >&2
    exit 1
  fi
  need 'has cc=build-essential' 'has git=git' 'has bwrap=bubblewrap' 'python3 -c "import unittest"=python3' \
    'test -e /etc/ssl/certs/ca-certificates.crt || ! has apt-get=ca-certificates'
}

# Whether FOLDER was given just WORDS. Its stamp lists them, so that a change in a script installs again.
is_current() { [[ -f $1/stamp && $(<"$1/stamp") == "$2" ]]; }

# Installs conda-forge's PACKAGES into FOLDER, unless they are there. Needs the Python of scripts/setup.
need_conda() {
  local dir=$1
  shift
  ! is_current "$dir" "$*" || return 0
  rm -rf "$dir"
  if has micromamba; then
    micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "$@"
  else
    "$tools/python/bin/python3" scripts/conda_install.py "$dir" "$@"
  fi
  echo "$*" >"$dir/stamp"
}

# Before building a copy of the source. Cargo can take a copy's crates for the checkout's own, and the other way round.
build_apart() {
  CARGO_TARGET_DIR=$CARGO_TARGET_DIR/copies
  rm -rf "$CARGO_TARGET_DIR"/*/.fingerprint/provost*
}

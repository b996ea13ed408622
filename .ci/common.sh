# Sourced by the scripts beside it. Makes the checkout the current folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

venv=$(realpath -m "${VENV:-.venv}")
python=$venv/bin/python

step() { printf '\n=== [%d:%02d] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*"; }

packaged_zig() { "$python" -c 'import ziglang; print(ziglang.__path__[0] + "/zig")'; }

install_debian() {
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# Usage: install_conda FOLDER PACKAGE...
install_conda() {
    [[ -e $1/.request && $(<"$1/.request") == "$*" ]] && return
    micromamba create --yes --quiet --override-channels -c conda-forge --prefix "$@"
    echo "$*" >"$1/.request"
}

# Puts the Rust that Cargo.toml names first on the path. Arguments are targets to cross-build for.
use_oldest_rust() {
    local version folder=$PWD/target/oldest-rust${1:+-cross} libraries=("${@/#/rust-std-}")
    version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    install_conda "$folder" "rust=$version" "${libraries[@]/%/=$version}"
    export PATH=$folder/bin:$PATH CARGO_TARGET_DIR=$PWD/target/oldest-rust-build
}

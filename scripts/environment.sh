# shellcheck shell=bash
# Sourced by the other scripts: moves to the checkout and makes the harness importable.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PYTHONPATH=$PWD/test:$PWD
# Debian's Python, which sees Debian's psycopg whatever else is on the PATH.
export PYTHON=${PYTHON:-/usr/bin/python3}
# A calling make's options are not meant for the builds that these scripts start.
unset MAKEFLAGS MFLAGS MAKELEVEL

# The checkout's files that match the patterns, whether committed yet or not.
files() {
    git ls-files --cached --others --exclude-standard -- "$@"
}

extension_version() {
    sed -n "s/^default_version = '\(.*\)'/\1/p" partials.control
}

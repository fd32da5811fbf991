# shellcheck shell=bash
# Sourced by the other scripts: moves to the checkout and makes the harness importable.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PYTHONPATH=$PWD/test:$PWD
# Debian's Python, which sees Debian's psycopg whatever else is on the PATH.
export PYTHON=${PYTHON:-/usr/bin/python3}

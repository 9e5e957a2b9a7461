#!/bin/sh
# make-venv.sh PYTHON FOLDER: a virtual environment with pip, without root, even where python3-venv is missing.
set -eu
python=$1
folder=$2

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "softherm needs Python 3.11 or later")'
if "$python" -c 'import ensurepip' 2>/dev/null; then
    exec "$python" -m venv "$folder"
fi

# Debian keeps pip's wheel in a package of its own, which any user may download and unpack.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/lists/partial"
set -- -qq -o Dir::State::Lists="$scratch/lists" -o Dir::Cache="$scratch"
if ! (cd "$scratch" && apt-get "$@" update && apt-get "$@" download python3-pip-whl && dpkg -x ./*.deb .); then
    echo "pip could not be fetched. Run 'sudo apt install python3-venv', then try again." >&2
    exit 1
fi
"$python" -m venv --without-pip "$folder"
wheel=$(echo "$scratch"/usr/share/python-wheels/pip-*.whl)
"$folder/bin/python" "$wheel/pip" install --quiet --no-index "$wheel"

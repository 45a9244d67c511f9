#!/usr/bin/env bash
# Rewrites the pinned requirements from pyproject.toml. Needs uv. Pass --upgrade for newer versions.
set -euo pipefail
cd "$(dirname "$0")/.."
pin() { uv pip compile --quiet --universal --python-version "$(cat .python-version)" --no-header --no-annotate pyproject.toml "$@"; }
pin --output-file requirements.txt "$@"
pin --constraint requirements.txt --all-extras --group dev --output-file requirements-dev.txt "$@"
# PyTorch loads its GPU libraries even to run on the processor, but not its GPU compiler.
sed -i -E '/^triton=/d' requirements-dev.txt

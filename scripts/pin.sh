#!/usr/bin/env bash
# Rewrites the pinned requirements from pyproject.toml. Needs uv. Pass --upgrade for newer versions.
set -euo pipefail
cd "$(dirname "$0")/.."
pin() { uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml "$@"; }
pin --output-file requirements.txt "$@"
pin --constraint requirements.txt --all-extras --group dev --output-file requirements-dev.txt "$@"
# The checks run PyTorch on the CPU, and its GPU libraries weigh gigabytes.
sed -i -E '/^(nvidia-|cuda-|triton=)/d' requirements-dev.txt

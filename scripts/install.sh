#!/usr/bin/env bash
# Brings .venv up to the pinned versions in the given requirements file. Quick when nothing changed.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root"
stamp=".venv/installed-$1"
wanted=$(cat .python-version pyproject.toml requirements*.txt <(echo "$root") | cksum)
[ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && exit 0

# lifelines needs pandas 2, which has no build for a later Python.
version=$(cat .python-version)
python=${PYTHON:-python$version}
has_version() { "$1" -c "import sys; sys.exit(not sys.version.startswith('$version.'))" 2>/dev/null; }
has_version "$python" || {
  echo "CohortLens needs Python $version. Install it, or name its program in PYTHON." >&2
  exit 1
}
echo "Installing $1 into .venv. This happens once." >&2
has_version .venv/bin/python || "$python" -m venv --clear .venv
# The files pin every dependency, so there is nothing to resolve.
.venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --requirement "$1" >&2
.venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --editable . >&2
# On all cores, which pip cannot do. The large packages that only the checks use are left to compile on use.
.venv/bin/python -m compileall -qq -j 0 -x '/(tests?|torch|sympy|mypy|statsmodels|networkx|pip)/' .venv/lib src/cohortlens/*/ || true
echo "$wanted" > "$stamp"

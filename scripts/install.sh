#!/usr/bin/env bash
# Brings .venv up to the pinned versions in the given requirements file. Quick when nothing changed.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root"
stamp=".venv/installed-$1"
wanted=$(cat pyproject.toml requirements*.txt <(echo "$root") | cksum)
[ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && exit 0

python=${PYTHON:-python3}
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
  echo "CohortLens needs Python 3.11 or later. Install it, or name one in PYTHON." >&2
  exit 1
}
echo "Installing $1 into .venv. This happens once." >&2
[ -x .venv/bin/python ] || "$python" -m venv .venv
# The files pin every dependency, so there is nothing to resolve.
.venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --requirement "$1" >&2
.venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --editable . >&2
# On all cores, which pip cannot do. The large packages that only the checks use are left to compile on use.
.venv/bin/python -m compileall -qq -j 0 -x '/(tests?|torch|sympy|mypy|statsmodels|networkx|pip)/' .venv/lib src/cohortlens/*/ || true
echo "$wanted" > "$stamp"

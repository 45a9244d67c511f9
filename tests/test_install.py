"""The built wheel runs outside the checkout."""

import json
import subprocess
import sys
import sysconfig
import zipfile

import requests

from tests.dashboard.processes import MAIN, ROOT, free_port, running


def test_the_wheel_runs_beside_a_users_own_data_module(tmp_path):
    subprocess.run(
        [sys.executable, "-P", "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    installed, project = tmp_path / "installed", tmp_path / "project"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
        assert {name.split("/")[0].split("-")[0] for name in wheel.namelist()} == {"cohortlens"}
    (project / "analytics").mkdir(parents=True)
    (project / "data.py").write_text("raise SystemExit('the wrong data module')")

    # Without the site module, the checkout's editable install is out of reach.
    env = {"PYTHONPATH": f"{installed}:{sysconfig.get_path('purelib')}"}
    command = (sys.executable, "-S", "-c", MAIN)
    settings = {"env": env, "cwd": project, "stdout": subprocess.PIPE, "text": True}
    with running(*command, "overview", "gbsg2", "--json", "--out", "charts.svg", **settings) as process:
        assert json.loads(process.stdout.read())["n"] == 686
    assert "<svg" in (project / "charts.svg").read_text()

    port = free_port()
    with running(*command, "--port", port, **settings) as process, requests.Session() as http:
        link = next(line for line in process.stdout if line.startswith("http")).strip()
        assert "assets/view.js" in http.get(link).text
        assert "cohortLens" in http.get(f"http://127.0.0.1:{port}/assets/view.js").text

"""gunicorn behind a real nginx, set up as the manual says."""

import json
import re
import shutil
import subprocess

import pytest
import requests

import cohortlens
from cohortlens.data.store import datasets, subgroups, workspace
from tests.browser.driver import Dashboard
from tests.dashboard.client import PageClient, words
from tests.dashboard.processes import GUNICORN, ROOT, acting_as, free_port, gunicorn, running

NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log {folder}/nginx.log; events {{}}
http {{
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder}; access_log off;
    server {{ listen 127.0.0.1:{port}; {location} }}
}}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("team")


@pytest.fixture(scope="module")
def address(folder, session_home):
    inner, outer = free_port(), free_port()
    location = re.search(r"```nginx(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1]
    location = location.replace("8050", str(inner)).replace("/etc/nginx", str(folder))
    (folder / "cohortlens.passwd").write_text("ana:{PLAIN}secret\nben:{PLAIN}secret\n")
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=outer, location=location))
    nginx = shutil.which("nginx") or "/usr/sbin/nginx"
    with (
        (folder / "server.log").open("w") as log,
        gunicorn(inner, log, trusted_proxy="127.0.0.1", prefix="/cohortlens"),
        running(nginx, "-e", folder / "nginx.log", "-c", folder / "nginx.conf", port=outer),
    ):
        yield f"http://127.0.0.1:{outer}/cohortlens/"


def client(address, user, **headers):
    session = requests.Session()
    session.auth = (user, "secret")
    return PageClient(session, address, headers)


@pytest.fixture
def anas_dataset():
    with acting_as("ana"):
        cohort = datasets.save(cohortlens.load("lung"), "Private trial")
        subgroups.save(cohort, "Private subgroup", ["age > 80"])
        yield cohort.dataset_id
        workspace.delete(datasets.KIND, cohort.dataset_id)


def test_it_refuses_to_start_off_loopback_without_access_control():
    command = [*GUNICORN, "--bind", f"0.0.0.0:{free_port()}"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert ended.returncode != 0
    assert "without access control" in ended.stderr


def test_a_dataset_and_its_cached_results_are_private_until_shared(address, anas_dataset):
    ana, ben = client(address, "ana"), client(address, "ben", **{"X-Forwarded-User": "ana"})
    drawn = ana.card(anas_dataset, "patient-list")
    assert "228" in words(drawn["headline"])
    stolen = {"request.data": drawn["request"]["data"], "shown.data": "table:patients"}
    rows = stolen | {"result-grid.getRowsRequest": {"startRow": 0, "endRow": 5}}

    def what_ben_gets():
        return [
            json.dumps(answer)
            for answer in (
                ben.card(anas_dataset, "patient-list"),
                ben.page(anas_dataset, "patient-list"),
                ben.call("show-code.n_clicks", stolen),
                ben.call("result-grid.getRowsRequest", rows),
            )
        ]

    def bens_rail():
        return json.dumps(ben.call("source.data", {"source.data": {"dataset": anas_dataset}}))

    assert all("has not shared it" in answer for answer in what_ben_gets())
    assert "Private trial" not in bens_rail()

    workspace.share(datasets.KIND, anas_dataset)
    assert not any("has not shared it" in answer for answer in what_ben_gets())
    assert "Private trial" in bens_rail()
    assert "Private subgroup" not in bens_rail()

    workspace.share(datasets.KIND, anas_dataset, False)
    assert all("has not shared it" in answer for answer in what_ben_gets())
    opened = [user for _, user, _, subject, _ in workspace.audit_log() if subject == anas_dataset]
    assert opened == ["ana", "ben"]


def test_the_page_works_under_the_prefix_and_the_log_holds_no_filter(address, anas_dataset, folder, browser):
    context = browser.new_context(http_credentials={"username": "ana", "password": "secret"})
    dashboard = Dashboard(context.new_page(), f"{address}?")
    dashboard.open(anas_dataset, "survival", where=["age >= 60"])
    assert "145 patients" in dashboard.page.inner_text("#result .footer")
    assert dashboard.errors == []
    context.close()
    assert requests.get(address).status_code == 401
    assert requests.get(f"{address}health", auth=("ana", "secret")).status_code == 200
    log = (folder / "server.log").read_text()
    assert "GET /cohortlens/" in log
    assert "where" not in log
    assert anas_dataset not in log

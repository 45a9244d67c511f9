import pytest

from cohortlens import InputError
from cohortlens.dashboard.app import create_app
from cohortlens.dashboard.settings import ServerSettings

TOKEN = "t" * 24


@pytest.fixture(scope="module")
def server():
    return create_app(ServerSettings(token=TOKEN)).server


@pytest.fixture
def signed_in(server):
    client = server.test_client()
    client.get(f"/?token={TOKEN}")
    return client


def test_every_route_but_the_health_check_needs_the_token(server):
    client = server.test_client()
    for rule in server.url_map.iter_rules():
        path = rule.rule.replace("<", "").replace(">", "")
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            expected = 200 if path == "/health" else 401
            assert client.open(f"{path}?token=wrong", method=method).status_code == expected, path


def test_the_link_sets_a_cookie_and_takes_the_token_out_of_the_address(server):
    client = server.test_client()
    response = client.get(f"/?token={TOKEN}&tab=survival")
    assert response.location == "/?tab=survival"
    assert "HttpOnly" in response.headers["Set-Cookie"]
    assert client.get("/_dash-layout").status_code == 200


def test_a_foreign_host_name_is_refused_even_with_the_token(server):
    assert server.test_client().get(f"/?token={TOKEN}", headers={"Host": "other.example"}).status_code == 400


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_request_from_another_site_is_refused(signed_in, headers):
    assert signed_in.get("/_dash-layout", headers=headers).status_code == 403


def test_a_link_from_another_site_opens_the_page(signed_in):
    response = signed_in.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert response.status_code == 200
    assert 'src="http' not in response.text


def test_only_a_trusted_proxy_can_name_the_user():
    client = create_app(
        ServerSettings.for_a_team({"COHORTLENS_TRUSTED_PROXY": "127.0.0.2"})
    ).server.test_client()

    def status(sender, **headers):
        return client.get("/", headers=headers, environ_base={"REMOTE_ADDR": sender}).status_code

    named = {"X-Forwarded-User": "ana"}
    assert [status("127.0.0.2", **named), status("127.0.0.1", **named), status("127.0.0.2")] == [
        200,
        401,
        401,
    ]


@pytest.mark.parametrize(
    ("environment", "reason"),
    [
        ({"COHORTLENS_BIND": "0.0.0.0:8050"}, "without access control"),
        ({"COHORTLENS_TOKEN": "abc"}, "at least"),
    ],
)
def test_unsafe_settings_are_refused(environment, reason):
    with pytest.raises(InputError, match=reason):
        ServerSettings.for_a_team(environment)

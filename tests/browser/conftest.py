"""A real server and a real Chromium. Any console error fails the test."""

import logging
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from cohortlens.dashboard.app import create_app
from cohortlens.dashboard.settings import ServerSettings
from tests.browser.driver import CHROMIUM_FLAGS, PATIENCE_MS, Dashboard

expect.set_options(timeout=PATIENCE_MS)
logging.getLogger("werkzeug").setLevel(logging.ERROR)


@pytest.fixture(scope="session")
def server_link(session_home):
    settings = ServerSettings.for_one_user()
    server = make_server("127.0.0.1", 0, create_app(settings).server, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.port}/?token={settings.token}"
    server.shutdown()


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def browser_context(browser):
    """Shared, so that scripts are fetched and compiled once."""
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    context.set_default_timeout(PATIENCE_MS)
    return context


@pytest.fixture
def dashboard(browser_context, server_link):
    driver = Dashboard(browser_context.new_page(), server_link)
    yield driver
    driver.page.close()
    assert driver.errors == []

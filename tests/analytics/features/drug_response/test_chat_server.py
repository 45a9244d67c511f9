"""The chat client against llama.cpp's own server, on request.

Put `llama-server` on the PATH, and set COHORTLENS_TEST_GGUF to a small chat model's file, such as
SmolLM2-135M-Instruct's.
"""

import os
import socket
import subprocess
import time
from contextlib import suppress

import pytest
import requests

from cohortlens.analytics.features.drug_response.chat import ChatFailed, ChatService
from cohortlens.dashboard.cli import main

MODEL = os.environ.get("COHORTLENS_TEST_GGUF", "")
pytestmark = pytest.mark.skipif(not MODEL, reason="COHORTLENS_TEST_GGUF names no model")


@pytest.fixture(scope="module")
def url():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "--model", MODEL, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--api-key", "secret", "--ctx-size", "1024", "--predict", "60", "--threads", "1"]
    with subprocess.Popen([*command, "--seed", "1"]) as server:
        try:
            while not _is_ready(port):
                assert server.poll() is None, "llama-server stopped"
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def _is_ready(port):
    with suppress(requests.ConnectionError):
        return requests.get(f"http://127.0.0.1:{port}/health", timeout=60).ok
    return False


def test_the_command_gets_a_reply(url, monkeypatch, capsys):
    for name, value in {"URL": url, "MODEL": "small", "KEY": "secret", "SECONDS": "600"}.items():
        monkeypatch.setenv(f"COHORTLENS_CHAT_{name}", value)
    assert main(["chat", "simulated-screen", "--folds", "2", "--searches", "1", "--send"]) == 0
    assert len(capsys.readouterr().out.partition("It may be wrong.\n")[2].split()) > 3


@pytest.mark.parametrize(
    ("path", "key", "words", "reason"),
    [
        ("chat/completions", "wrong", 1, "401. Check COHORTLENS_CHAT_KEY"),
        ("elsewhere", "secret", 1, "404.* Check COHORTLENS_CHAT_URL"),
        ("chat/completions", "secret", 3000, "400 .*context size"),
    ],
)
def test_each_refusal_names_its_cause(url, path, key, words, reason):
    body = f'{{"messages": [{{"role": "user", "content": "{"drug " * words}"}}]}}'
    with pytest.raises(ChatFailed, match=reason):
        ChatService(f"{url}/{path}", "small", key).ask(body)

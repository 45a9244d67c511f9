"""The chat client, against a mock on this machine."""

import json
import threading
import time

import pytest

from cohortlens import InputError, Result
from cohortlens.analytics.features.drug_response import chat
from cohortlens.analytics.features.drug_response.chat import ChatFailed, ChatService
from cohortlens.dashboard.cli import main
from tests.analytics.features.drug_response.screens import completion, mock_chat

GOOD = (200, completion("A summary."))
COMMAND = ["chat", "simulated-screen", "--folds", "3", "--searches", "2"]


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(chat, "FIRST_PAUSE", 0.01)


def ask(url, key="secret", deadline=20):
    return ChatService(f"{url}/chat/completions", "model", key, deadline).ask("{}")


def test_there_is_no_service_without_an_address():
    assert ChatService.from_settings({"COHORTLENS_CHAT_KEY": "secret", "COHORTLENS_CHAT_MODEL": "m"}) is None


@pytest.mark.parametrize(
    "wrong",
    [
        {"URL": "127.0.0.1:1"},
        {"URL": "http://me:secret@127.0.0.1"},
        {"MODEL": ""},
        {"KEY": "secret\n2"},
        {"SECONDS": "0"},
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_is_repeated(wrong):
    settings = {"URL": "http://127.0.0.1/v1", "MODEL": "m"} | wrong
    with pytest.raises(InputError, match=f"COHORTLENS_CHAT_{next(iter(wrong))}") as refusal:
        ChatService.from_settings({f"COHORTLENS_CHAT_{name}": value for name, value in settings.items()})
    assert "secret" not in str(refusal.value)


def test_the_command_sends_only_when_told_and_exactly_what_it_showed(monkeypatch, capsys):
    with mock_chat(GOOD) as (url, received):
        for name, value in {"URL": f"{url}/", "MODEL": "small", "KEY": "secret"}.items():
            monkeypatch.setenv(f"COHORTLENS_CHAT_{name}", value)
        assert main(COMMAND) == 0
        shown = capsys.readouterr().out
        assert not received
        assert main([*COMMAND, "--send"]) == 0
    ((path, headers, body),) = received
    assert (path, headers["Authorization"]) == ("/v1/chat/completions", "Bearer secret")
    assert body.decode() in shown
    assert "secret" not in shown
    assert [message["role"] for message in json.loads(body)["messages"]] == ["system", "user"]
    assert "language model small, and not checked. It may be wrong.\nA summary." in capsys.readouterr().out


def test_busy_and_failing_services_are_tried_again():
    with mock_chat((429, b"", {"Retry-After": "0"}), (503, b""), GOOD) as (url, received):
        assert ask(url, key="") == "A summary."
    assert [headers["Authorization"] for _, headers, _ in received] == [None] * 3
    with mock_chat(*[(500, b"")] * 4) as (url, received), pytest.raises(ChatFailed, match="status 500"):
        ask(url)
    assert len(received) == chat.ATTEMPTS


@pytest.mark.parametrize(
    "reply",
    [
        (400, b""),
        (401, b"bad key secret"),
        (402, b""),
        (307, b"", {"Location": "/elsewhere"}),
        (429, b"", {"Retry-After": "3600"}),
        (200, b"<html>Sign in</html>"),
        (200, completion(None)),
        (200, b'{"choices": []}'),
        (200, completion("x" * chat.MOST_REPLY_BYTES)),
    ],
    ids=range(9),
)
def test_any_other_failure_is_final_and_has_a_plain_reason(reply):
    with mock_chat(reply, GOOD) as (url, received), pytest.raises(ChatFailed) as failure:
        ask(url)
    assert len(received) == 1
    assert "secret" not in str(failure.value)


def test_blank_lines_before_the_reply_are_accepted_and_a_cut_reply_says_so():
    with mock_chat((200, [b"\n\n", completion("Half\x1b a", "length")])) as (url, _):
        assert ask(url) == "Half a [cut short]"


def test_the_deadline_holds_against_a_service_that_keeps_sending_blank_lines():
    finished = threading.Event()

    def blank_lines():
        for _ in range(400):
            if finished.is_set():
                return
            time.sleep(0.05)
            yield b"\n"
        yield GOOD[1]

    with mock_chat((200, blank_lines())) as (url, _):
        with pytest.raises(ChatFailed, match="did not answer within"):
            ask(url, deadline=0.3)
        finished.set()


def test_the_request_has_only_what_every_service_accepts():
    prediction = Result(headline="A.", n=1, methods="", summary={"text": "B."})
    assert set(json.loads(ChatService("", "m").body(prediction))) == {"model", "messages", "stream"}


@pytest.mark.parametrize(
    "content",
    [
        "<think>Let me see.</think>\n\nA summary.",
        "Let me see.</think>A summary.",
        [{"type": "thinking", "thinking": []}, {"type": "text", "text": "A summary."}],
    ],
)
def test_a_models_thinking_is_no_part_of_its_answer(content):
    with mock_chat((200, completion(content))) as (url, _):
        assert ask(url) == "A summary."


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((200, completion("", "length")), "length limit"),
        ((200, completion("<think>Let me", "length")), "length limit"),
        ((200, completion(None, "content_filter")), "content filter"),
        ((400, b'{"error": {"message": "No system role for secret"}}'), "No system role for …"),
        ((422, b'{"message": "Unknown model"}'), "Unknown model"),
    ],
    ids=range(5),
)
def test_the_address_is_not_blamed_for_what_the_service_explains(reply, reason):
    with mock_chat(reply) as (url, _), pytest.raises(ChatFailed, match=reason) as failure:
        ask(url)
    assert "CHAT_URL" not in str(failure.value)

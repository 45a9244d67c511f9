"""An optional OpenAI-compatible chat service. Nothing here runs unless a user asks for it."""

import json
import os
import re
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from cohortlens.analytics.core.result import Result
from cohortlens.data.errors import CohortLensError, InputError

USUAL_DEADLINE = 60.0
ATTEMPTS = 3
FIRST_PAUSE = 1.0
# A reply can carry all of a model's thinking beside its answer.
MOST_REPLY_BYTES = 2_000_000
HOW_TO_SET_UP = (
    "To have a chat service reword it, set COHORTLENS_CHAT_URL, COHORTLENS_CHAT_MODEL and, "
    "if it needs one, COHORTLENS_CHAT_KEY before starting CohortLens."
)
_INSTRUCTION = (
    "You write for cancer researchers. In one short paragraph of plain text, summarize this prediction from "
    "a cell-line drug screen, and say how the drug's target and pathway could bear on it. Keep every number "
    "and caveat as given, invent no results, and give no treatment advice."
)
_REFUSALS = {
    400: "It did not accept the request. Check COHORTLENS_CHAT_MODEL.",
    401: "Check COHORTLENS_CHAT_KEY.",
    402: "The account has no balance left.",
    403: "Check COHORTLENS_CHAT_KEY.",
    404: "Check COHORTLENS_CHAT_URL and COHORTLENS_CHAT_MODEL.",
    422: "It did not accept the request. Check COHORTLENS_CHAT_MODEL.",
    429: "It has too many requests, or the account's quota is used up. Try again later.",
}
# With these a service says what is wrong. What it says of a refused key can quote part of it.
_EXPLAINED = (400, 404, 422)
# Why a reply stopped before its end, by its `finish_reason`.
_STOPS = {
    "length": "The model reached the service's length limit before it began its answer, as a long spell "
    "of thinking can make it. Raise that limit, or choose another COHORTLENS_CHAT_MODEL.",
    "content_filter": "The chat service's content filter withheld the reply.",
    "insufficient_system_resource": "The chat service was too busy to finish. Try again later.",
}
# Some servers leave a model's thinking in its answer, with or without the opening tag.
_THINKING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)


class ChatFailed(CohortLensError):
    """The service gave no usable reply."""


@dataclass(frozen=True)
class ChatService:
    """Requests go to `url`. `deadline` is the seconds allowed for all attempts together."""

    url: str
    model: str
    key: str = field(default="", repr=False)
    deadline: float = USUAL_DEADLINE

    @classmethod
    def from_settings(cls, environment: Mapping[str, str] = os.environ) -> ChatService | None:
        """None unless an address is set: there is no default one."""
        url, model, key, seconds = (
            environment.get(f"COHORTLENS_CHAT_{name}", "").strip()
            for name in ("URL", "MODEL", "KEY", "SECONDS")
        )
        if not url:
            return None
        if not _is_plain_address(url):
            raise InputError(
                "COHORTLENS_CHAT_URL must be an http or https address with no password or query, such as "
                "http://127.0.0.1:8080/v1. A key goes in COHORTLENS_CHAT_KEY."
            )
        if not model:
            raise InputError("Set COHORTLENS_CHAT_MODEL to the name of the service's model.")
        if not (key.isascii() and key.isprintable()):
            raise InputError("COHORTLENS_CHAT_KEY has a character that no key has. Copy it again.")
        if seconds and not (seconds.isdecimal() and 1 <= int(seconds) <= 600):
            raise InputError("COHORTLENS_CHAT_SECONDS must be a whole number from 1 to 600.")
        base = url.rstrip("/").removesuffix("/chat/completions")
        return cls(f"{base}/chat/completions", model, key, float(seconds or USUAL_DEADLINE))

    @property
    def label(self) -> str:
        return f"Written by the language model {self.model}, and not checked. It may be wrong."

    def body(self, prediction: Result) -> str:
        """All that is sent about a result of `drug-explain`."""
        facts = f"{prediction.headline} {prediction.summary['text']}"
        if prediction.provenance and prediction.provenance.simulated:
            facts += " The screen is simulated."
        messages = [{"role": "system", "content": _INSTRUCTION}, {"role": "user", "content": facts}]
        # No token limit: services differ on its name, and thinking counts against it. The deadline bounds it.
        request = {"model": self.model, "messages": messages, "stream": False}
        return json.dumps(request, ensure_ascii=False)

    def shown(self, body: str) -> str:
        """The request as the user sees it before sending."""
        signature = "Authorization: Bearer (the key in the settings)\n" * bool(self.key)
        return f"POST {self.url}\n{signature}\n{body}"

    def ask(self, body: str) -> str:
        """The reply's text, or ChatFailed by the deadline.

        A busy service can hold a request open with blank lines, which a socket's timeout never notices.
        So the exchange has a thread of its own, which is not waited for past the deadline.
        """
        end, reply = time.monotonic() + self.deadline, Future[str]()

        def exchange() -> None:
            try:
                reply.set_result(self._with_retries(body.encode(), end))
            except Exception as error:
                reply.set_exception(error)

        threading.Thread(target=exchange, daemon=True).start()
        try:
            return reply.result(self.deadline)
        except TimeoutError:
            raise ChatFailed(
                f"The chat service did not answer within {self.deadline:g} seconds. "
                "For a slow model, raise COHORTLENS_CHAT_SECONDS."
            ) from None

    def _with_retries(self, body: bytes, end: float) -> str:
        for attempt in range(ATTEMPTS):
            status, wait, content = self._post(body, end)
            if status == 200:
                return _reply_text(content)
            pause = float(wait) if wait.isdecimal() else FIRST_PAUSE * 2**attempt
            is_passing = status == 429 or status >= 500
            if not is_passing or attempt == ATTEMPTS - 1 or time.monotonic() + pause >= end:
                break
            time.sleep(pause)
        advice = _REFUSALS.get(status, "Try again later." if status >= 500 else _REFUSALS[404])
        said = self._complaint(content) if status in _EXPLAINED else ""
        raise ChatFailed(f"The chat service answered with status {status}{said}. {advice}")

    def _complaint(self, content: bytes) -> str:
        """What the service says is wrong with the request, without the key."""
        try:
            reply = json.loads(content)
            error = reply.get("error", reply)
            words = _printable(error if isinstance(error, str) else error["message"])
        except ValueError, LookupError, TypeError, AttributeError:
            return ""
        words = " ".join((words.replace(self.key, "…") if self.key else words).split())
        return f" (“{words[:300]}”)" * bool(words)

    def _post(self, body: bytes, end: float) -> tuple[int, str, bytes]:
        """The status, Retry-After and the body. No redirect is followed, since the user never saw it."""
        import requests

        try:
            with requests.post(
                self.url,
                body,
                headers={"Content-Type": "application/json"},
                auth=self._signed,
                timeout=max(end - time.monotonic(), 0.01),
                allow_redirects=False,
                stream=True,
            ) as response:
                content = bytearray()
                for chunk in (
                    response.iter_content(1024) if response.status_code in (200, *_EXPLAINED) else ()
                ):
                    content += chunk
                    if time.monotonic() > end:
                        raise TimeoutError
                    if len(content) > MOST_REPLY_BYTES:
                        raise ChatFailed("The chat service's reply was far too long for a summary.")
                return response.status_code, response.headers.get("Retry-After", ""), bytes(content)
        except requests.RequestException:
            if time.monotonic() >= end:
                raise TimeoutError from None
            raise ChatFailed("The chat service could not be reached. Check COHORTLENS_CHAT_URL.") from None

    def _signed(self, request: Any) -> Any:
        """Given even without a key, or requests would send a password from ~/.netrc."""
        if self.key:
            request.headers["Authorization"] = f"Bearer {self.key}"
        return request


def _is_plain_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and not set("@?#") & set(url)


def _reply_text(content: bytes) -> str:
    try:
        choice = json.loads(content)["choices"][0]
        message, stop = choice["message"], _STOPS.get(choice.get("finish_reason"))
        answer = message.get("content") or message.get("refusal") or ""
        if isinstance(answer, list):
            answer = "".join(part["text"] for part in answer if part["type"] == "text")
        words = _printable(_THINKING.sub("", answer))
    except ValueError, LookupError, TypeError, AttributeError:
        raise ChatFailed("The reply was not that of a chat API. Check COHORTLENS_CHAT_URL.") from None
    if not words:
        raise ChatFailed(stop or "The model gave an empty answer. Try again, or choose another model.")
    return words + " [cut short]" * bool(stop)


def _printable(words: str) -> str:
    return "".join(c for c in words if c.isprintable() or c.isspace()).strip()

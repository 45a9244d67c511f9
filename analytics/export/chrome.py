"""Draws figures in headless Chrome, for scripts. In the dashboard the user's own browser draws them."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import choreographer
import orjson
from choreographer import errors
from choreographer.browsers import Chromium

from cohortlens.analytics.export.html_report import PLOTLY_SCRIPT
from cohortlens.analytics.export.page import DRAW_SCRIPT, Drawing
from cohortlens.data.errors import CohortLensError

# Chrome holds patients' data here, so it is told to call nobody, and can resolve no host if it tries.
OFFLINE_FLAGS = ("--disable-background-networking", "--no-pings", "--host-resolver-rules=MAP * ~NOTFOUND")
_SECONDS_FOR_A_FIGURE = 180
_ADVICE = (
    "Install Chrome, Chromium or Edge, or run `choreo_get_chrome`, or set BROWSER_PATH to one. "
    "HTML, CSV, Excel and Word files, and every export from the dashboard, need none."
)


class ChromeError(CohortLensError):
    """Chrome is missing, or could not draw."""


class _OfflineChromium(Chromium):
    def get_cli(self) -> Sequence[str]:
        return [*super().get_cli(), *OFFLINE_FLAGS, "about:blank"]


def draw(drawings: Sequence[Drawing]) -> list[str]:
    """An SVG for each drawing, from one start of the browser."""
    if not drawings:
        return []
    path = Chromium.find_browser(skip_local=False)
    if not path or not Path(path).is_file():
        raise ChromeError(f"Drawing figures from a script needs Chrome, and none was found. {_ADVICE}")
    try:
        # Jupyter already runs an event loop in this thread.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, _draw(path, drawings)).result()
    except (
        errors.BrowserFailedError,
        errors.BrowserClosedError,
        errors.ChannelClosedError,
        TimeoutError,
    ) as error:
        raise ChromeError(
            f"The browser at {path} stopped before it had drawn the figures. {_ADVICE}"
        ) from error


async def _draw(path: str, drawings: Sequence[Drawing]) -> list[str]:
    async with choreographer.Browser(path, browser_cls=_OfflineChromium, enable_extensions=False) as browser:
        tab = browser.get_tab() or await browser.create_tab()
        await _evaluate(tab, f"{PLOTLY_SCRIPT.read_text('utf-8')};{DRAW_SCRIPT.read_text('utf-8')};''")
        orders = (orjson.dumps(drawing.order()).decode() for drawing in drawings)
        return [await _evaluate(tab, f"cohortlensDraw.svg({order})") for order in orders]


async def _evaluate(tab: choreographer.Tab, script: str) -> str:
    command = tab.send_command("Runtime.evaluate", {"expression": script, "awaitPromise": True})
    answer = await asyncio.wait_for(command, _SECONDS_FOR_A_FIGURE)
    outcome = answer.get("result", {}).get("result", {})
    if outcome.get("type") != "string":
        raise ChromeError(
            f"Chrome could not draw a figure: {outcome.get('description') or answer.get('error')}"
        )
    return outcome["value"]

"""The `cohortlens` command.

Each module in `commands` has a docstring, `add_arguments(parser)` and `run(arguments)`.
"""

import atexit
import difflib
import gc
import importlib
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

import cohortlens
from cohortlens.analytics.core import analysis
from cohortlens.dashboard import analysis_command, commands
from cohortlens.dashboard.arguments import Parser
from cohortlens.data.errors import CohortLensError, InputError


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # Python would spend a sixth of a short command's time on collecting its modules as it exits.
    atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            _dispatch(words)
    except CohortLensError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # As in `cohortlens … | head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _dispatch(words: list[str]) -> None:
    name = words[0] if words else "serve"
    if name in ("-h", "--help", "--version"):
        print(cohortlens.__version__ if name == "--version" else _overview())
        return
    if name in analysis.names():
        chosen = analysis.find(name)
        parser = Parser(name, chosen.purpose)
        analysis_command.add_arguments(parser, name)
        run = partial(analysis_command.run, name)
    else:
        if name not in _command_names():
            _refuse_misspelt(name)
            name, words = "serve", ["serve", *words]
        command = _command(name)
        parser = Parser(name, command.__doc__ or "")
        command.add_arguments(parser)
        run = command.run
    run(parser.parse_intermixed_args(words[1:]))


def _refuse_misspelt(word: str) -> None:
    close = difflib.get_close_matches(word, [*analysis.names(), *_command_names()], 1, 0.75)
    if close and not Path(word).exists():
        raise InputError(f"There is no command or file named '{word}'. Did you mean {close[0]}?")


def _command_names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__)]


def _command(name: str) -> ModuleType:
    return importlib.import_module(f"{commands.__name__}.{name.replace('-', '_')}")


def _overview() -> str:
    lines = [
        "usage: cohortlens [serve] [SOURCE...] [--port N]",
        "       cohortlens ANALYSIS SOURCE... [OPTIONS]",
        "\nanalyses:",
        *(f"  {name:<18}{analysis.find(name).purpose}" for name in analysis.names()),
        "\nother commands:",
        *(f"  {name:<18}{(_command(name).__doc__ or '').splitlines()[0]}" for name in _command_names()),
        "\nAdd --help after any of them for its options.",
    ]
    return "\n".join(lines)

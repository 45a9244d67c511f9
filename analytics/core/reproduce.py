"""The command and the Python that reproduce a result."""

import shlex
from typing import Any

from cohortlens.analytics.core import analysis
from cohortlens.analytics.core.result import Provenance


def command(provenance: Provenance) -> str:
    request = provenance.request
    fields = analysis.find(request.analysis).options.fields()
    flags = [("--sheet", sheet) for sheet in provenance.sheets] + [
        ("--where", text) for text in request.filters
    ]
    switches = []
    for name, value in request.options.items():
        field = fields[name]
        if field.item_type is bool:
            switches.append(field.flag if value else f"--no-{field.flag[2:]}")
        elif field.control.repeated:
            flags += [(field.flag, str(item)) for item in value]
        else:
            flags.append((field.flag, ",".join(map(_list_item, value)) if field.many else str(value)))
    if request.seed:
        flags.append(("--seed", str(request.seed)))
    # A value that starts with a hyphen would be taken for a flag.
    words = [flag + ("=" if value.startswith("-") else " ") + shlex.quote(value) for flag, value in flags]
    return " ".join([shlex.join(["cohortlens", request.analysis, *provenance.sources]), *words, *switches])


def python(provenance: Provenance) -> str:
    request = provenance.request
    loading = [
        *map(repr, provenance.sources),
        *([f"sheets={list(provenance.sheets)!r}"] if provenance.sheets else []),
    ]
    keywords = {"where": list(request.filters), "seed": request.seed}
    keywords = {name: value for name, value in keywords.items() if value} | request.options
    arguments = [repr(request.analysis), "cohort", *(f"{name}={value!r}" for name, value in keywords.items())]
    call = ", ".join(arguments)
    if len(call) > 70:
        call = "".join(f"\n    {argument}," for argument in arguments) + "\n"
    return (
        f"import cohortlens\n\ncohort = cohortlens.load({', '.join(loading)})\n"
        f"result = cohortlens.run({call})\nprint(result.headline)"
    )


def _list_item(value: Any) -> str:
    text = str(value)
    return '"' + text.replace('"', '""') + '"' if "," in text or text.startswith('"') else text

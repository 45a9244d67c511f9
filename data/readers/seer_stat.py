"""SEER*Stat's text export, whose column names and labels are in a dictionary file beside it."""

import re
from pathlib import Path

from cohortlens.data.readers import delimited, legends
from cohortlens.data.table import Table

DICTIONARY = ".dic"
_SEPARATORS = {"comma": ",", "semicolon": ";", "semi-colon": ";", "space": " "}


def read(content: bytes, dictionary: Path, file_name: str) -> Table:
    text = delimited.utf8(dictionary.read_bytes(), dictionary.name).decode()
    _, *parts = re.split(r"(?m)^\[(.*)\]\s*$", text)
    sections = {
        title: dict(re.findall(r'(?m)^([^=\n]+)="?(.*?)"?$', body))
        for title, body in zip(parts[::2], parts[1::2], strict=True)
    }
    options = sections.get("Export Options", {})
    columns = sorted((int(place), name) for place, name in re.findall(r"(?m)^Var(\d+)Name=(.*)", text))
    content = delimited.utf8(content, file_name)
    if columns and columns[0][1].encode() not in content[:1000]:
        separator = _SEPARATORS.get(options.get("Field delimiter", ""), "\t")
        content = separator.join(f'"{name}"' for _, name in columns).encode() + b"\n" + content
    table = delimited.read(content, file_name, dictionary.stem)
    formats = {name: codes for name in table.frame.columns if (codes := sections.get(f"Format={name}"))}
    return legends.with_value_labels(table, formats if options.get("Variable format") == "numeric" else {})

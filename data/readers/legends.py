"""Legends such as "0 = no, 1 = yes", and what they make of a column's codes."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from cohortlens.data.findings import Finding
from cohortlens.data.meaning import names
from cohortlens.data.phrases import listing
from cohortlens.data.readers.likeness import number
from cohortlens.data.table import Table
from cohortlens.data.values import cells
from cohortlens.data.values.missing import PERHAPS_UNKNOWN

Legend = dict[str, str]
_CODE = r"-?\d+(?:\.\d+)?|[^\W\d_]{1,4}"
_CODE_FIRST = re.compile(
    rf"(?:^|(?<=[\s,;:|/({{\[]))(?:({_CODE})\s*=|(-?\d+)\s*(?::|\s[-–]\s)(?=\s*[^\d\s]))"
)
_CODE_LAST = re.compile(rf"=\s*({_CODE})(?=[\s,;|)}}\]]|\.?$)")
# "Not evaluable" and "not done" are findings of their own, and stay levels.
_NO_ANSWER = re.compile(
    r"(?:(?:data|info\w*|value|answer|patient|asked but|system|user) )?"
    r"(?:unknown|missing|refus(?:ed|al)|declined|skipped|n/a|no (?:answer|information|data)|"
    r"(?:don.?t|do not|does not) know|prefer(?:s|red)? not to \w+|inapplicable|"
    r"not (?:asked|answered|known|applicable|pertinent|collected|recorded|reported|stated|ascertained|"
    r"avail\w*|documented))(?: (?:data|value|answer|(?:to|for|or|at|in) .*))?"
)


def means_no_answer(label: str) -> bool:
    parts = re.split(r"(?<!\bn)/|[,;]", re.sub(r"(?<=\w) \(.*\)$", "", label.casefold()))
    return all(_NO_ANSWER.fullmatch(part.strip(" .:)[]-0123456789")) for part in parts)


def split(text: str) -> tuple[str, str]:
    """The words before a legend, and the legend."""
    text = names.with_plain_legend(text)
    found = _CODE_FIRST.search(text)
    if "=" not in text and len(_CODE_FIRST.findall(text)) < 2:
        return text, ""
    is_code_last = len(re.findall(r"= ?-?\d+\b ?([,;}]|$)", text)) == text.count("=") > 0
    is_code_first = not is_code_last and (len(_CODE_FIRST.findall(text)) >= text.count("=") or "{" in text)
    start = found.start() if found and is_code_first else max(map(text.partition("=")[0].rfind, ":{(")) + 1
    return text[:start].strip(" :,;{(["), text[start:]


def readings(text: str) -> list[Legend]:
    """Codes with their meanings, as in "1 = yes" and as in "yes = 1"."""
    text = text.partition("}")[0]
    first, last = _CODE_FIRST.split(text), _CODE_LAST.split(text)
    codes = [equal or colon for equal, colon in zip(first[1::3], first[2::3], strict=True)]
    pairs = (list(zip(codes, first[3::3], strict=True)), list(zip(last[1::2], last[::2], strict=False)))
    found = [{code: _trimmed(label) for code, label in side} for side in pairs]
    # A code that comes twice belongs to two legends.
    return [
        legend
        for legend, side in zip(found, pairs, strict=True)
        if legend and len(legend) == len(side) and all(legend.values())
    ]


def _trimmed(label: str) -> str:
    label = label.strip(" ,;|/{[]").removesuffix(".")
    return label.strip("() ") if label.count("(") != label.count(")") else label


def fitting(column: pl.Series, text: str) -> Legend | None:
    """The one reading of this legend whose codes are the column's."""
    written = cells.codes(column).drop_nulls()
    scored = [(written.is_in(list(legend)).sum(), legend) for legend in readings(text)]
    best = [legend for score, legend in scored if score and score == max(score for score, _ in scored)]
    return best[0] if best and all(legend == best[0] for legend in best) else None


def explains(column: pl.Series, legend: Legend) -> bool:
    """Whether the legend names the column's levels. One that only marks a scale's ends does not."""
    written = cells.codes(column).drop_nulls()
    others = written.filter(~written.is_in(list(legend)))
    numerals = others.filter(others.cast(pl.Float64, strict=False).is_not_null())
    answers = sum(not means_no_answer(label) for label in legend.values())
    return answers > 0 and numerals.n_unique() < answers and len(numerals) <= 0.1 * len(written)


def with_text(table: Table, texts: Mapping[str, str]) -> Table:
    """Apply each column's written legend. One that does not explain its column stays in the label."""
    legends, labels = {}, dict(table.labels)
    for name, text in texts.items():
        legend = fitting(table.frame[name], text) or {}
        if explains(table.frame[name], legend):
            legends[name] = legend
            continue
        legends[name] = {code: label for code, label in legend.items() if means_no_answer(label)}
        if not legend or legends[name] != legend:
            labels[name] = f"{labels.get(name, name)} ({_trimmed(text.partition('}')[0])})"
    table = with_legends(replace(table, labels=labels), legends)
    if read := tuple(
        name for name, legend in legends.items() if not all(map(means_no_answer, legend.values()))
    ):
        text = f"Codes were read by the legend in {table.name}, in {listing(read)}."
        table = replace(table, findings=(*table.findings, Finding("levels", text, read)))
    return table


def with_value_labels(table: Table, labelled: Mapping[str, Mapping[Any, str]]) -> Table:
    """Apply the value labels of a statistical package. A measurement may label only its missing codes."""
    named, measured = {}, {}
    for name, meanings in labelled.items():
        legend = {str(code).removesuffix(".0"): " ".join(label.split()) for code, label in meanings.items()}
        written = cells.codes(table.frame[name]).drop_nulls()
        unlabelled = written.filter(~written.is_in(list(legend))).n_unique()
        no_values = {code: label for code, label in legend.items() if _is_no_value(label)}
        if table.frame[name].dtype == pl.String or unlabelled <= len(legend) - len(no_values):
            named[name] = legend
        else:
            measured[name] = no_values
    return with_legends(with_legends(table, named), measured, _is_no_value)


def _is_no_value(label: str) -> bool:
    return means_no_answer(label) or label.casefold() in PERHAPS_UNKNOWN or "unknown" in label.casefold()


def with_legends(
    table: Table, legends: Mapping[str, Legend], is_missing: Callable[[str], bool] = means_no_answer
) -> Table:
    """Codes become their meanings, in the legend's order. Those that mean no answer become missing."""
    columns, levels, findings = [], dict(table.levels), list(table.findings)
    for name, legend in legends.items():
        column, written = table.frame[name], cells.codes(table.frame[name])
        answers = {code: label for code, label in legend.items() if not is_missing(label)}
        is_absent = written.is_in([code for code in legend if code not in answers]).fill_null(False)
        if is_absent.any():
            meant = (f"{code} ({legend[code]})" for code in written.filter(is_absent).unique().sort())
            text = f"In {name}, these codes count as missing, in {is_absent.sum():,} rows: "
            findings.append(Finding("missing", f"{text}{listing(meant)}.", (name,)))
        columns.append((written.replace(answers) if answers else column).set(is_absent, None))
        if any(number(label) is None for label in answers.values()):
            levels[name] = tuple(dict.fromkeys(answers.values()))
    return replace(table, frame=table.frame.with_columns(columns), levels=levels, findings=tuple(findings))

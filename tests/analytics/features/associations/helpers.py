import numpy as np
import polars as pl

import cohortlens


def run(analysis, cohort, **options):
    return cohortlens.run(analysis, cohort, cache=False, **options)


def cohort_of(time=None, event=None, **columns):
    if time is not None:
        columns |= {"os_months": time, "os_status": np.where(event, "dead", "alive")}
    return cohortlens.from_frame(pl.DataFrame(columns, strict=False))


def pair_row(result, first, second):
    rows = result.tables["pairs"].to_dicts()
    return next(row for row in rows if {row["first"], row["second"]} == {first, second})


def traces(figure, name):
    return [trace for trace in figure.traces if trace.get("name") == name]


def follow(trace, index, cohort):
    """Run what a click on a point opens, as the page does."""
    link, data = trace["meta"]["link"], trace["customdata"][index]

    def filled(value):
        if isinstance(value, list | tuple):
            return [each for own in map(filled, value) for each in (own if isinstance(own, list) else [own])]
        return data[int(value[1:])] if isinstance(value, str) and value.startswith("$") else value

    options = {name: filled(value) for name, value in link["options"].items()}
    return run(link["analysis"], cohort, where=list(filter(None, filled(link["where"]))), **options)

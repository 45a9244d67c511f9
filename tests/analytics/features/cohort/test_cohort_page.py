import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cohortlens
from cohortlens.analytics.figures.distributions import round_edges

LUNG = cohortlens.load("lung")
GBSG2 = cohortlens.load("gbsg2")
NSCLC = cohortlens.load("simulated-nsclc")


def test_a_chart_follows_the_other_filters_and_greys_out_its_own():
    result = cohortlens.run(
        "overview", GBSG2, where=["horTh = yes", "tgrade = III"], variables="horTh,tgrade"
    )
    reachable, kept = result.figures["tgrade"].traces
    # R: with(gbsg2, table(horTh, tgrade))
    assert reachable["x"].tolist() == [33, 163, 50]
    assert kept["x"].tolist() == [0, 0, 50]
    assert result.figures["horTh"].traces[0]["x"].tolist() == [111, 50]


def test_a_click_adds_a_level_and_a_second_click_removes_it():
    bars = (
        cohortlens.run("overview", GBSG2, where="tgrade = III", variables="tgrade")
        .figures["tgrade"]
        .traces[0]
    )
    assert [data[0] for data in bars["customdata"]] == [["tgrade in I,III"], ["tgrade in II,III"], []]


def test_a_bins_filter_keeps_as_many_patients_as_its_bar_shows():
    bars = cohortlens.run("overview", GBSG2, variables="tsize").figures["tsize"].traces[0]
    assert bars["y"].sum() == 686
    for height, (where,) in zip(bars["y"], bars["customdata"], strict=True):
        assert cohortlens.run("flow", GBSG2, where=where, cache=False).n == height


@given(st.lists(st.floats(-1e6, 1e6).map(lambda value: round(value, 6)), min_size=1, max_size=9))
def test_bins_hold_every_value(values):
    edges, _ = round_edges(np.array(values))
    assert edges[0] <= min(values) <= max(values) < edges[-1]
    assert len(edges) <= 28


def test_the_flow_tells_failed_from_missing():
    result = cohortlens.run("flow", LUNG, where=["meal.cal >= 1000", "age < 60"])
    # R: with(lung, table(meal.cal >= 1000, age < 60, useNA = "ifany"))
    assert result.tables["flow"].drop("filter").rows() == [(0, 0, 228), (139, 47, 89), (53, 0, 36)]
    drawn = " ".join(result.figures["flow"].traces[0]["text"])
    assert all(words in drawn for words in ("n = 228", "139 removed", "47 of them", "n = 36"))


def test_the_patient_list_holds_the_subgroups_rows():
    table = cohortlens.run("patient-list", LUNG, where="age > 80", variables="age").tables["patients"]
    assert table["age"].sort().to_list() == pytest.approx([81, 82])


def test_the_charts_open_on_what_a_first_table_holds():
    charted = list(cohortlens.run("overview", cohortlens.load("simulated-nsclc")).figures)
    assert charted[:3] == ["arm", "age", "sex"]
    assert {"TP53", "KRAS"} <= set(charted)


def test_the_subgroups_curves_and_genes_are_those_of_the_patients_in_it():
    result = cohortlens.run("overview", NSCLC, where="age >= 65", outcomes=True)
    rows = NSCLC.table(["age", "arm", "KRAS"]).filter(pl.col("age") >= 65)
    at_risk = {
        key: {
            t["name"].removeprefix("at risk: "): int(t["text"][0])
            for t in result.figures[key].traces
            if "yaxis" in t
        }
        for key in ("subgroup survival", "survival by arm")
    }
    assert at_risk["subgroup survival"] == {"This subgroup": rows.height, "All others": 900 - rows.height}
    assert at_risk["survival by arm"] == dict(rows["arm"].value_counts().rows())
    by_age = cohortlens.run("survival", NSCLC, by="age", cut="65").summary["hr"]
    assert f"HR {by_age:.2f}" in result.figures["subgroup survival"].caption
    [bars] = result.figures["altered genes"].traces
    place = bars["customdata"].index(["KRAS = mutated"])
    assert bars["x"][place] == pytest.approx(100 * (rows["KRAS"] == "mutated").mean())


def test_a_subgroup_of_responders_gets_no_curves_without_a_landmark():
    asked = {"where": "response = PR", "outcomes": True}
    blank = cohortlens.run("overview", NSCLC, **asked).figures["subgroup survival"]
    assert (blank.traces, "immortal time" in blank.caption) == ([], True)
    assert cohortlens.run("overview", NSCLC, landmark=3, **asked).figures["subgroup survival"].traces

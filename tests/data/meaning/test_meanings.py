import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.analytics.inputs.default_variables import usual_factors
from cohortlens.data.cohort import filters
from cohortlens.data.findings import Question
from tests.data.simulated import AGES, DIED, IDS, MONTHS, SEXES, N, answered, coded

FOLLOWED = {"os_months": MONTHS, "dead": coded(1, 0)}
STAGES = np.arange(N) % 4 + 1


def test_a_limit_lies_beyond_its_number_in_filters_and_cuts(read):
    recipe = {"derived": [{"make": "bins", "name": "band", "of": "tps", "cuts": [1, 50]}]}
    cohort = read(recipe, tps=["<1", "1", "5", "<50", "50", ">50", "80", "< 1%"])
    assert [len(filters.apply(cohort, [where])) for where in ("tps >= 1", "tps < 1", "tps > 50")] == [6, 2, 2]
    assert cohort.codes("band").tolist() == [0, 1, 1, 1, 2, 2, 2, 0]


@pytest.mark.parametrize("code", [999, -99, 9999, 0])
def test_a_code_for_missing_is_left_out_and_the_result_says_so(read, code):
    result = cohortlens.run("cox", read(**FOLLOWED, weight=[code] * 4 + [*AGES[4:]]), covariates="weight")
    assert result.n == N - 4
    assert any(f"count as missing: {code} (n = 4)" in note for note in result.notes)


def test_a_code_that_could_be_a_value_is_a_question(read):
    columns = {**FOLLOWED, "ldh": [999] * 6 + [*range(200, 200 + 12 * (N - 6), 12)]}
    with pytest.raises(Question, match="is 999 a value"):
        cohortlens.run("cox", read(**columns), covariates="ldh")
    assert answered(lambda recipe: read(recipe, **columns), "is a value").column("ldh").count() == N


def test_unknown_is_no_subgroup_and_codes_are_categories(read):
    cohort = read(marker=["POS", "NEG", "UNKNOWN"] * 4, cluster=[*range(1, 11), "4ER+", "4ER-"])
    assert cohort.variable("marker").levels == ("NEG", "POS")
    assert len(filters.apply(cohort, ["marker = UNKNOWN"])) == 4
    assert len(cohort.variable("cluster").levels) == 12


def test_response_codes_are_understood_asked_about_or_chosen(read):
    def responders(cohort, **options):
        return cohortlens.run("table-one", cohort, **options).tables["response"]["responders"][0]

    codes = ["iCR", "VGPR", "PR (confirmed)", "SD", "PD", "NE"]
    assert responders(read(age=AGES[:6], best=codes)) == 3
    assert responders(read(age=AGES[:6], best=codes), responders="iCR") == 1
    columns = {"age": AGES[:7], "best": [*codes, "MR"]}
    with pytest.raises(Question, match="MR"):
        responders(read(**columns))
    assert responders(answered(lambda recipe: read(recipe, **columns), "MR count")) == 4


def test_the_usual_factors_are_the_same_in_any_order_and_spelling(read):
    columns = {
        "M stage": np.where(STAGES == 4, "M1", "M0"),
        "pStage": [
            f"{['I', 'II', 'III', 'IV'][stage - 1]}{'AB'[n % 3 > 0]}" for n, stage in enumerate(STAGES)
        ],
        "CKD stage": STAGES[::-1],
        "MALE": (SEXES == "M").astype(int),
        "Alter": AGES,
    }
    for ordered in (columns, dict(reversed(columns.items()))):
        cohort = read(**FOLLOWED, **ordered)
        assert usual_factors(cohort, 3) == ["Alter", "MALE", "stage group"]
        assert (cohort.codes("stage group") + 1).tolist() == STAGES.tolist()
    flags = read(**{f"STAGE_{stage}": (stage == STAGES).astype(int) for stage in (2, 3, 4)})
    assert (flags.codes(flags.concept("stage").name) + 1).tolist() == STAGES.tolist()
    corrected = read({"columns": {"years": {"concept": "age"}}}, age=AGES, years=AGES + 1)
    assert corrected.concept("age").name == "years"


def test_what_was_not_known_at_baseline_is_found_by_name_or_by_its_values():
    random = np.random.default_rng(3)
    death, closing, spread = (
        random.exponential(20, 400),
        random.uniform(20, 60, 400),
        random.exponential(30, 400),
    )
    is_low = random.random(400) < 0.5
    death = death * np.where(is_low, 6, 1)
    time = np.minimum(death, closing)
    later = {
        "v1": np.where(random.random(400) < 0.01, time + 5, np.minimum(spread, time)),
        "v2": (spread < time).astype(int),
        "v3": np.where((time > 9) & (random.random(400) < 0.6), "given", "not given"),
        "v4": random.choice(["TUMOR FREE", "WITH TUMOR"], 400),
        "v5": np.round(time * random.uniform(0.7, 1.3, 400)),
        "v6": np.where(death < closing, 2, 1),
        "Best % change": random.normal(size=400),
        "_d": random.integers(2, size=400),
    }
    strong = {"risk": np.where(is_low, "low", "high")}
    cohort = cohortlens.from_frame(
        pl.DataFrame({"os_months": time, "dead": death < closing, **later, **strong})
    )
    assert {v.name for v in cohort.variables.values() if v.role == "after_baseline"} == set(later)
    with pytest.raises(cohortlens.NotEstimable, match="as if they had to survive"):
        cohortlens.run("survival", cohort, by="v3")


def test_noise_is_hardly_ever_taken_for_a_later_measurement():
    random = np.random.default_rng(4)
    noise = {f"g{n}": random.choice(["a", "b", "c"], N, p=[0.6, 0.3, 0.1]) for n in range(90)}
    cohort = cohortlens.from_frame(pl.DataFrame({"os_months": MONTHS, "dead": DIED, **noise}))
    assert not [v.name for v in cohort.variables.values() if v.role == "after_baseline"]


def test_genes_that_wait_for_an_answer_hold_up_only_what_needs_them(write):
    patients = pl.DataFrame({"patient_id": IDS, "age": AGES, "sex": SEXES, **FOLLOWED})
    calls = pl.DataFrame({"patient_id": IDS[:20], "gene": ["EGFR", "KRAS"] * 10})
    cohort = cohortlens.load(
        write("patients.csv", patients.write_csv()), write("calls.csv", calls.write_csv())
    )
    for analysis in ("overview", "associations", "factors", "patient-list"):
        assert "EGFR" not in str(cohortlens.run(analysis, cohort).to_dict()["tables"])
    assert any("Not used until" in note for note in cohortlens.run("associations", cohort).notes)
    for analysis, options in {"oncoprint": {}, "survival": {"by": "EGFR"}}.items():
        with pytest.raises(Question, match="Were those patients tested"):
            cohortlens.run(analysis, cohort, **options)


def test_codes_with_the_shape_of_dates_are_no_dates(read):
    assert (
        read(patient_id=IDS, block=[f"SLID-12-{9999 - n}" for n in range(N)]).variable("block").kind == "text"
    )

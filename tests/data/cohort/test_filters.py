import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortlens import InputError
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.variables import MUTATED, NO_VARIANT, Variable


def cohort_of(*columns):
    frame = pl.DataFrame(
        [pl.Series(v.name, values, pl.Enum(v.levels) if v.levels else pl.Float64) for v, values in columns]
    )
    frame = frame.with_columns(id=pl.int_range(pl.len()).cast(pl.String))
    return Cohort("test", "test", frame, "id", {variable.name: variable for variable, _ in columns})


def category(name, *levels, **details):
    return Variable(name, name, "category", levels=levels, **details)


BLACK = "BLACK OR AFRICAN AMERICAN"
COHORT = cohort_of(
    (Variable("age", "Age", "number"), [40, 65, 70, None, 80]),
    (Variable("Time in study (months)", "Time", "number"), [1, 2, 3, 4, 5]),
    (category("race", BLACK, "NOT REPORTED", "WHITE"), [BLACK, "WHITE", "NOT REPORTED", "WHITE", None]),
    (category("pdl1", "TC3 or IC3", "<1%"), ["TC3 or IC3", "<1%", "<1%", None, "TC3 or IC3"]),
    (category("stage", "I", "II", "IX", "V", ordered=True), ["I", "II", "IX", "V", None]),
    (category("ecog", "0", "1", "2"), ["0", "1", "2", "0", "1"]),
    (category("TP53", NO_VARIANT, MUTATED, block="mutation"), [MUTATED, NO_VARIANT, None, None, MUTATED]),
)


def kept(text, cohort=COHORT):
    return np.flatnonzero(filters.mask(cohort, text)).tolist()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("age>=65", [1, 2, 4]),
        ("AGE != 65", [0, 2, 4]),
        ("age in 40, 80", [0, 4]),
        ("NOT age > 65", [0, 1]),
        ("not age > 65 or ecog = 1 and pdl1 = TC3 or IC3", [0, 1, 4]),
        ("age = missing", [3]),
        ("age != missing", [0, 1, 2, 4]),
        ("age < 50 OR age = missing", [0, 3]),
        ("Time in study (months) > 3", [3, 4]),
        ("Time in study (months) in 1,2", [0, 1]),
        (f"race = {BLACK}", [0]),
        (f"race = {BLACK} OR age > 75", [0, 4]),
        ("race = NOT REPORTED", [2]),
        ("race in white,missing", [1, 3, 4]),
        ("pdl1 = TC3 or IC3", [0, 4]),
        ("pdl1 = <1%", [1, 2]),
        ("stage >= IX", [2, 3]),
        ("ecog <= 1.0", [0, 1, 3, 4]),
        ("ecog = 2.0", [2]),
        ("TP53 != mutated", [1]),
        ("TP53 = not profiled", [2, 3]),
        ("age < 50 OR age > 60 AND ecog = 1", [0, 1, 4]),
        ("(age < 50 OR age > 60) AND ecog = 1", [1, 4]),
        ("NOT (ecog = 0 OR (ecog = 1 AND age > 70))", [1, 2]),
    ],
)
def test_a_filter_keeps_the_hand_counted_patients(text, rows):
    assert kept(text) == rows


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("age", "no comparison"),
        ("age >", "no value"),
        ("agee > 3", "Did you mean age"),
        ("age > old", "holds numbers"),
        ("age > 50 & ecog = 1", "AND or OR"),
        ("race = Martian", "has no value 'Martian'"),
        ("ecog = 7", "has no value 7"),
        ("race > WHITE", "no order"),
        ("age < missing", "= or !="),
        ("(" * 1500 + "age > 1" + ")" * 1500, "nested too deeply"),
        ("age > 1" * 1000, "characters long"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_filter_says_why(text, reason):
    with pytest.raises(InputError, match=reason):
        kept(text)


words = st.lists(
    st.sampled_from([*'ab1 ,"()=<\\', " OR ", " in ", "NOT ", "missing", "β"]), min_size=1, max_size=6
)
texts = words.map("".join).filter(lambda text: text.strip())


@given(texts, st.lists(texts, min_size=3, max_size=3, unique=True))
def test_a_written_condition_picks_its_own_levels_whatever_they_contain(name, levels):
    cohort = cohort_of((category(name, *levels), [*levels, None]))
    one, two = filters.condition(name, "=", levels[0]), filters.condition(name, "in", levels[1], None)
    assert kept(one, cohort) == [0]
    assert kept(f"{one} OR {two}", cohort) == [0, 1, 3]
    assert kept(filters.negated(one), cohort) == [1, 2]
    assert filters.negated(filters.negated(two)) == two


def test_a_filter_reads_in_labels():
    assert filters.describe(COHORT, "age >= 65 AND (ecog in 0,1 OR TP53 = missing)") == (
        "Age ≥ 65 AND (ecog: 0, 1 OR TP53: not profiled)"
    )


def test_the_words_for_a_filter_withhold_identifiers():
    cohort = cohort_of((Variable("mrn", "MRN", "number", role="identifier"), [4711, 4712, 4713]))
    assert filters.describe(cohort, "mrn in 4711,4712") == "MRN: 2 withheld"

import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.analytics import wording
from cohortlens.analytics.inputs.groups import GroupOptions, split
from cohortlens.analytics.inputs.sample import Sample
from cohortlens.data.cohort import filters

TRIAL = cohortlens.load("simulated-nsclc")


def grouped(cohort, **options):
    return split(Sample(cohort), GroupOptions.parse(options))


def test_a_colour_stays_with_its_level_when_another_is_filtered_out():
    _, before = grouped(TRIAL, by="smoking")
    _, after = grouped(filters.apply(TRIAL, ["smoking != Never"]), by="smoking")
    assert before.labels == ("Never", "Former", "Current")
    assert (after.labels, after.colours) == (before.labels[1:], before.colours[1:])


@pytest.mark.parametrize(
    "options", [{"by": "sex,KRAS"}, {"by": "tmb", "cut": "tertiles"}, {"by": "age", "cut": "50,65"}]
)
def test_each_groups_filter_picks_exactly_that_group(options):
    sample, groups = grouped(TRIAL, **options)
    assert len(groups) >= 3
    for code, rule in enumerate(groups.filters):
        assert np.array_equal(filters.mask(sample.cohort, rule), groups.codes == code)


def test_a_median_at_the_minimum_still_gives_two_groups():
    cohort = cohortlens.from_frame(
        pl.DataFrame({"dose": [0.0] * 30 + [1.5 * k for k in range(1, 15)]}), "doses"
    )
    _, groups = grouped(cohort, by="dose")
    assert np.bincount(groups.codes).tolist() == [30, 14]


def test_a_subgroup_is_crossed_with_the_grouping_and_each_group_s_filter_finds_it():
    rule = "age >= 70 OR sex = Female"
    _, groups = grouped(TRIAL, by="arm", subgroups=[f"Frail: {rule}"])
    treated = filters.mask(TRIAL, rule) & filters.mask(TRIAL, "arm = Immunotherapy")
    assert (groups.labels[3], (groups.codes == 3).sum()) == ("Frail / Immunotherapy", treated.sum())
    assert [filters.mask(TRIAL, own).sum() for own in groups.filters] == np.bincount(groups.codes).tolist()


def test_patients_in_two_compared_subgroups_are_left_out_and_counted():
    old, female = filters.mask(TRIAL, "age >= 70"), filters.mask(TRIAL, "sex = Female")
    sample, groups = grouped(TRIAL, subgroups=["Old: age >= 70", "Women: sex = Female"])
    assert sample.left_out["in more than one of the compared subgroups"] == (old & female).sum()
    assert np.bincount(groups.codes).tolist() == [(old & ~female).sum(), (female & ~old).sum()]


@pytest.mark.parametrize(
    "use", [{"by": "response"}, {"where": "response = PR"}, {"subgroups": "R: response = PR"}]
)
def test_a_variable_measured_later_needs_a_landmark(use):
    with pytest.raises(cohortlens.NotEstimable, match="landmark"):
        cohortlens.run("survival", TRIAL, **use)
    result = cohortlens.run("survival", TRIAL, landmark=3, **use)
    assert any("ended by the landmark" in reason for reason in result.left_out)


@pytest.mark.parametrize(
    ("p", "text"),
    [(0.0, "<0.0001"), (0.04996, "0.0499"), (0.0496, "0.0496"), (0.025, "0.025"), (1.0, ">0.99")],
)
def test_a_p_value_is_never_zero_nor_rounded_across_the_threshold(p, text):
    assert wording.p_value(p) == text


@pytest.mark.parametrize(
    ("values", "words", "upper"),
    [
        ([0, *[np.nextafter(1, 0)] * 3, 1, 5], "x ≥ 1", 2),
        ([50, 70, *[np.nextafter(89, 90)] * 3], "x ≥ 89", 3),
        ([0, 1 / 3, 2 / 3, 1, 4 / 3], "x ≥ 0.666666", 3),
        ([1e7, 1e7 + 1, 1e7 + 2.5, 1e7 + 3, 1e7 + 4], "x ≥ 10000002", 3),
    ],
)
def test_a_median_is_written_so_that_typing_it_makes_the_same_groups(values, words, upper):
    cohort = cohortlens.from_frame(pl.DataFrame({"x": np.tile(np.array(values, float), 5)}))
    _, found = grouped(cohort, by="x")
    assert (found.labels[1], found.codes.sum()) == (words, 5 * upper)
    assert (grouped(cohort, by="x", cut=words.split()[-1])[1].codes == found.codes).all()

"""The tests of pairs against R, and their rejection rates on noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cohortlens.analytics.features.associations import pair_tests
from cohortlens.analytics.features.associations.pair_tests import Columns, Used
from cohortlens.analytics.methods.testing import contingency, group_tests
from cohortlens.analytics.methods.testing.false_discovery import q_values

NA = np.nan
X = [4.1, 5.3, 2.2, 6.8, 5.3, 7.9, 3.0, 9.4, 6.1, 8.8, NA, 7.2, 5.0, 10.5]
Y = [1, 3, 2, 5, 4, 4, NA, 9, 6, 7, 2, 8, 3, 12]
G = [0, 0, 0, 0, 1, 1, 0, 1, 1, 2, 2, 2, NA, 2]


def among(values, levels, family="auto"):
    size = len(values)
    found = pair_tests.untested((size, size), Used.CONSTANT)
    columns = Columns(np.array(values, float), np.array(levels), np.zeros(size, bool))
    pair_tests.all_pairs(columns, family, 0, np.arange(size), found)
    return found


def one_against_noise(values, levels, codes):
    columns = Columns(np.array(values, float), np.full(len(values), levels), np.zeros(len(values), bool))
    return pair_tests.against_groups(columns, np.arange(len(values)), codes, codes.max() + 1, "auto", 0)


# anova(lm(x ~ g)), oneway.test, kruskal.test; cor.test(x, y), and with method = "spearman", exact = FALSE
@pytest.mark.parametrize(
    ("family", "by_group", "correlation"),
    [
        ("auto", 1.70618200970e-02, 1.59719440460e-04),
        ("welch", 4.08395428878e-02, 1.59719440460e-04),
        ("rank", 3.50612798800e-02, 3.91291309945e-05),
    ],
)
def test_tied_incomplete_numbers_agree_with_r(family, by_group, correlation):
    found = among([X, Y, G], [0, 0, 3], family)
    assert (found["p"][0, 2], found["p"][0, 1]) == pytest.approx((by_group, correlation), rel=1e-9)
    assert (found["n"][0, 2], found["n"][0, 1]) == (12, 12)


def test_effect_sizes_are_r_and_eta_whatever_the_offset():
    found = among([np.array(X) + 1e9, Y, G], [0, 0, 3])
    assert (found["effect"][0, 1], found["effect"][0, 2] ** 2) == pytest.approx(
        (0.879994294, 0.595315336), rel=1e-6
    )


# fisher.test(m), chisq.test(m, correct = FALSE)
@pytest.mark.parametrize(
    ("table", "fisher", "chi_square"),
    [
        ([[3, 1], [1, 3]], 0.485714285714, 0.157299207050),
        ([[0, 97], [222, 510]], 1.55701961541e-14, 2.31941679885e-10),
        ([[2, 1, 0, 6], [0, 4, 3, 0], [0, 0, 0, 0], [5, 1, 2, 1]], 0.00162302901030, 0.00245762502228),
    ],
)
def test_tables_agree_with_r(table, fisher, chi_square):
    p, sampled = contingency.fisher(np.array([table]))
    assert (p[0], sampled[0]) == (pytest.approx(fisher, rel=1e-8, abs=0), False)
    assert contingency.chi_square(np.array([table]))[0][0] == pytest.approx(chi_square, rel=1e-8, abs=0)


def test_a_table_too_large_to_list_is_sampled_around_the_exact_p():
    table = np.array([[[12, 9, 1, 11, 2], [3, 7, 6, 4, 2], [20, 14, 30, 9, 8]]])
    draws = [contingency.fisher(table, seed) for seed in range(8)]
    assert all(sampled[0] for _, sampled in draws)
    assert np.mean([p[0] for p, _ in draws]) == pytest.approx(0.00136433730778, rel=0.2)
    assert contingency.fisher(table.transpose(0, 2, 1))[0] == draws[0][0]


@given(st.lists(st.integers(1, 400), min_size=4, max_size=4))
def test_fishers_test_of_any_two_by_two_table_agrees_with_scipy(cells):
    table = np.reshape(cells, (2, 2)) - np.eye(2, dtype=int)
    assert contingency.fisher(table[None])[0][0] == pytest.approx(
        stats.fisher_exact(table).pvalue, rel=1e-6, abs=1e-299
    )


def test_benjamini_hochberg_agrees_with_r_and_skips_what_was_not_tested():
    expected = [0.025, 0.05, NA, 0.05, 0.025, 0.9]
    assert q_values(np.array([0.01, 0.04, NA, 0.03, 0.005, 0.9])) == pytest.approx(expected, nan_ok=True)


def test_exact_intervals_agree_with_binom_test():
    low, high = contingency.exact_interval(np.array([2, 0]), np.array([7, 5]))
    assert [*low, *high] == pytest.approx([0.0366925661761, 0, 0.7095791362627, 0.521823750105])


def test_the_first_death_alone_in_its_group_is_one_chance_in_all_the_patients():
    time = np.arange(1.0, 51)
    found = pair_tests.groups_over_time((time == 1).astype(np.int64), time, time < 10, np.zeros(50, int), 0)
    assert (found["used"], float(found["p"])) == (Used.SHUFFLED_LOG_RANK, pytest.approx(1 / 50, rel=0.2))


def test_one_outlier_in_a_tiny_group_is_no_discovery():
    values, codes = np.append(np.arange(199.0), 1e5), (np.arange(200) >= 198).astype(np.int64)
    found = one_against_noise([values], 0, codes)[0]
    assert stats.f_oneway(values[:198], values[198:]).pvalue < 1e-20
    assert found["used"] == Used.SHUFFLED_ANOVA
    assert found["p"] <= 0.015


def test_large_groups_drawn_from_their_normal_limit_give_the_permutation_p():
    rng, codes = np.random.default_rng(3), np.repeat([0, 1, 2, 3], [3, 150, 200, 250])
    scores = rng.normal(size=len(codes)) + 0.25 * (codes == 1)
    shuffled = np.array([np.bincount(codes, rng.permutation(scores)) for _ in range(6000)])
    between = np.vstack([np.bincount(codes, scores), shuffled]) ** 2 @ (1 / np.bincount(codes))
    ours = np.mean([group_tests.permutation_p(scores, codes, seed) for seed in range(5)])
    assert ours == pytest.approx(np.mean(between[1:] >= between[0]), rel=0.2)


def test_fully_separated_groups_never_give_a_p_of_zero():
    codes = np.repeat([0, 1], 5000)
    found = among([codes * 1.5, codes, codes], [0, 2, 2])
    assert 0 < found["p"][0, 1] < 1e-100
    assert 0 < found["p"][1, 2] < 1e-100


TRIALS, PATIENTS = 1500, 300


def noise(kind):
    rng = np.random.default_rng(7)
    shape, three = (TRIALS, PATIENTS), rng.choice(3, PATIENTS)
    rare = np.repeat([0, 1, 2, 3], [4, 6, 120, 170])
    time, event = rng.exponential(size=PATIENTS), rng.random(PATIENTS) < 0.6

    def over_time(values, levels):
        columns = Columns(np.array(values, float), np.full(TRIALS, levels), np.zeros(TRIALS, bool))
        return pair_tests.against_endpoint(columns, time, event, np.zeros(PATIENTS, int), 0)

    return {
        Used.ANOVA: lambda: one_against_noise(rng.normal(size=shape), 0, three),
        Used.SHUFFLED_ANOVA: lambda: one_against_noise(rng.lognormal(size=shape), 0, rare),
        Used.PEARSON: lambda: among(rng.normal(size=(56, PATIENTS)), [0] * 56)[np.triu_indices(56, 1)],
        Used.CHI_SQUARE: lambda: one_against_noise(rng.random(shape) < 0.3, 2, three % 2),
        Used.FISHER: lambda: one_against_noise(rng.random(shape) < 0.3, 2, rare),
        Used.COX: lambda: over_time(rng.normal(size=shape), 0),
        Used.LOG_RANK: lambda: over_time(rng.choice(3, shape), 3),
        Used.SHUFFLED_LOG_RANK: lambda: over_time([rng.permutation(rare > 0) for _ in range(TRIALS)], 2),
    }[kind]()


DEFAULTS = "ANOVA SHUFFLED_ANOVA PEARSON CHI_SQUARE FISHER COX LOG_RANK"


@pytest.mark.parametrize("name", DEFAULTS.split())
def test_each_default_test_rejects_about_one_noise_variable_in_twenty(name):
    found = noise(Used[name])
    assert np.mean(found["used"] == Used[name]) > 0.95
    assert 0.035 < np.mean(found["p"] < 0.05) < 0.067


def test_a_group_with_few_events_is_not_rejected_more_often():
    assert 0.02 < np.mean(noise(Used.SHUFFLED_LOG_RANK)["p"] < 0.05) < 0.055

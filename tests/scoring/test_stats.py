"""The intervals and the test, against SciPy and statsmodels, and by simulation."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from goldcall.scoring.stats import (
    Change,
    Cluster,
    effective_size,
    ndcg,
    paired_interval,
    sign_flip_p,
    t_975,
    wilson_interval,
)


def clusters_of(rows):
    return [Cluster(len(row), float(sum(row)), float(sum(value**2 for value in row))) for row in rows]


def changes_of(rows):
    return [Change(len(row), float(sum(row))) for row in rows]


def correlated_scores(seed, count=40):
    """Right and wrong sample scores, by dialogue."""
    random = np.random.default_rng(seed)
    return [random.binomial(1, random.beta(0.6, 0.3), size) for size in random.integers(1, 7, count)]


def mean_by_statsmodels(rows):
    values, groups = np.concatenate(rows), np.repeat(range(len(rows)), [len(row) for row in rows])
    return OLS(values, np.ones(len(values))).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 9, 48, 310, 1000])
def test_the_t_quantile_is_scipys(degrees):
    assert t_975(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_the_effective_size_follows_statsmodels_cluster_variance(seed):
    fit = mean_by_statsmodels(rows := correlated_scores(seed))
    expected = fit.params[0] * (1 - fit.params[0]) / fit.bse[0] ** 2
    assert effective_size(clusters_of(rows), prior=0) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_the_interval_is_statsmodels_wilson_on_the_effective_size(seed):
    clusters = clusters_of(rows := correlated_scores(seed))
    size, alpha = effective_size(clusters), 2 * stats.norm.sf(stats.t.ppf(0.975, len(rows) - 1))
    expected = proportion_confint(np.concatenate(rows).mean() * size, size, alpha, "wilson")
    assert wilson_interval(clusters) == pytest.approx(expected)


def test_dialogues_of_one_step_give_the_plain_wilson_interval():
    expected = proportion_confint(280, 400, method="wilson")
    assert wilson_interval(clusters_of([[1]] * 280 + [[0]] * 120)) == pytest.approx(expected, abs=5e-4)


def test_repeats_that_agree_do_not_narrow_the_interval():
    rows = correlated_scores(0)
    assert wilson_interval(clusters_of([np.tile(row, 5) for row in rows])) == pytest.approx(
        wilson_interval(clusters_of(rows))
    )


def test_a_perfect_score_counts_dialogues_not_steps():
    assert effective_size(clusters_of([[1] * 5] * 20)) == pytest.approx(20)
    assert wilson_interval(clusters_of([[1] * 5]))[0] < 0.025


# Shaped like a small --limit, and like API-Bank's levels 2 and 3.
SHAPES = {"10 short": [1, 1, 1, 2, 2, 2, 2, 3, 4, 6], "50 short": [1, 2, 2, 3, 4] * 10, "50 long": [4, 4, 4, 5, 8] * 10}
TRIALS = 500
FLOOR = 0.92
"""Three standard errors below 95% at this many trials."""


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("truth", "correlation"), [(0.5, 0.01), (0.7, 0.5), (0.9, 0.95), (0.97, 0.3), (0.97, 0.6)])
@pytest.mark.slow
def test_the_interval_covers(shape, truth, correlation):
    random, sizes, weight = np.random.default_rng(0), SHAPES[shape], 1 / correlation - 1
    totals = random.binomial(sizes, random.beta(truth * weight, (1 - truth) * weight, (TRIALS, len(sizes))))
    bounds = np.array([wilson_interval(list(map(Cluster, sizes, row, row))) for row in totals.tolist()])
    assert np.mean((bounds[:, 0] <= truth) & (truth <= bounds[:, 1])) >= FLOOR


def simulated_changes(sizes, up, down, shared):
    """Each step is fixed with chance `up` or regresses with chance `down`; with chance `shared`, with its dialogue."""
    random = np.random.default_rng(0)
    own, common = random.random((TRIALS, sum(sizes))), np.repeat(random.random((TRIALS, len(sizes))), sizes, axis=1)
    draws = np.where(random.random(own.shape) < shared, common, own)
    return np.add.reduceat((draws < up) * 1 - (draws > 1 - down), np.cumsum([0, *sizes[:-1]]), axis=1).tolist()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("up", "down", "shared"), [(0.02, 0, 1), (0.1, 0.1, 0), (0.2, 0.05, 0.7), (0.9, 0, 1)])
@pytest.mark.slow
def test_the_paired_interval_covers(shape, up, down, shared):
    sizes = SHAPES[shape]
    bounds = [paired_interval([*map(Change, sizes, row)], True) for row in simulated_changes(sizes, up, down, shared)]
    assert np.mean([low <= up - down <= high for low, high in bounds]) >= FLOOR


def test_the_test_keeps_its_level_where_one_on_steps_would_not():
    totals = simulated_changes(SHAPES["50 long"], 0.2, 0.2, 1)
    assert np.mean([sign_flip_p(row) < 0.05 for row in totals]) <= 0.06
    gains, moved = np.maximum(totals, 0).sum(axis=1), np.abs(totals).sum(axis=1)
    assert np.mean(2 * stats.binom.cdf(np.minimum(gains, moved - gains), moved, 0.5) < 0.05) > 0.2


def test_the_paired_interval_is_statsmodels():
    rows = [np.random.default_rng(len(row)).random(len(row)) - row for row in correlated_scores(1)]
    assert paired_interval(changes_of(rows), padded=False) == pytest.approx(mean_by_statsmodels(rows).conf_int()[0])


def test_no_change_at_all_still_gives_an_interval():
    low, high = paired_interval(changes_of([[0, 0]] * 20), padded=True)
    assert (low, high) == pytest.approx((-stats.t.ppf(0.975, 19) / 20, stats.t.ppf(0.975, 19) / 20))
    assert paired_interval([Change(3, 3)], padded=True) == (-1, 1)
    assert sign_flip_p([0, 0]) == sign_flip_p([1, -1]) == 1


@pytest.mark.parametrize(
    ("totals", "tolerance"),
    [
        ([3, 1, 1, 0, -1, 2, 0, 4, -2, 1], 1e-9),
        ([-1 / 3, -2 / 3, 1 / 3, -2, -1 / 2, -1, 0, -5 / 3], 1e-9),
        ([0.3117, -0.1234, 0.8765, 0.4021, -0.2909, 0.0555, 0.6180, 0.2718, -0.5772, 0.1414], 0.004),
    ],
)
def test_the_p_value_is_scipys_exact_permutation_test(totals, tolerance):
    expected = stats.permutation_test([totals], np.sum, permutation_type="samples", n_resamples=np.inf).pvalue
    assert sign_flip_p(totals) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(("up", "down", "exact"), [(12, 3, True), (140, 60, True), (700, 620, False)])
def test_dialogues_of_one_step_give_mcnemars_test(up, down, exact):
    expected = mcnemar([[5, up], [down, 5]], exact=exact, correction=False).pvalue
    assert sign_flip_p([1] * up + [-1] * down + [0] * 10) == pytest.approx(expected)


def test_ndcg():
    assert ndcg(["a", "x", "b"], ["a", "b"], 5) == pytest.approx(1.5 / 1.6309297536)
    assert ndcg(["a", "b"], ["a", "b", "c"], 1) == 1
    assert ndcg(["x", "a"], ["a"], 1) == 0

import math
import random
from contextlib import closing

import numpy as np
import pytest
from scipy.stats import hypergeom

from rlm.operators.cascade import dividing
from rlm.operators.cascade.bound import NOTHING, choose_cut, tolerated
from rlm.operators.cascade.texts import Texts
from rlm.operators.items import Item


@pytest.mark.parametrize(("allowed", "sampled", "total"), [(500, 400, 10_000), (40, 200, 600), (49_500, 9000, 10**6)])
def test_the_errors_that_a_sample_may_show_are_the_exact_tests(allowed, sampled, total):
    errors = tolerated(allowed, sampled, total, 0.05)
    chances = hypergeom.cdf([errors, errors + 1], total, allowed + 1, sampled)
    assert chances[0] <= 0.05 < chances[1]


def test_a_sample_too_small_to_prove_anything_gives_no_cut():
    assert choose_cut(np.arange(50.0), np.zeros(50, bool), 10_000, 100, 0.05) is NOTHING


@pytest.mark.parametrize("shape", ["rising", "even", "surest are wrong", "tied"])
def test_the_cut_allows_too_many_errors_no_more_often_than_its_risk(shape):
    rng, total, allowed = np.random.default_rng(0), 5000, 250
    doubts = np.linspace(0, 1, total)
    chances = {"even": 0.08, "surest are wrong": np.where(doubts < 0.1, 0.3, 0.04)}.get(shape, doubts**3)
    wrong = rng.random(total) < chances
    doubts = doubts.round(1) if shape == "tied" else doubts
    samples = (rng.choice(total, 400, replace=False) for _ in range(400))
    cuts = [choose_cut(doubts[sample], wrong[sample], total, allowed, 0.05) for sample in samples]
    assert sum(wrong[doubts < cut.doubt].sum() > cut.most_wrong for cut in cuts) <= 0.05 * len(cuts)
    assert np.median([(doubts < cut.doubt).mean() for cut in cuts]) > 0.15


def test_a_proxy_that_is_always_right_takes_all_with_a_tighter_bound():
    cut = choose_cut(np.arange(1000.0), np.zeros(1000, bool), 100_000, 5000, 0.05)
    assert cut.doubt == math.inf and 290 < cut.most_wrong < 300


def test_the_risks_of_all_the_cuts_stay_within_the_confidence():
    assert sum(risk for _, risk in dividing._SHARES_AND_RISKS) <= 1 - dividing.CONFIDENCE


def test_the_sample_is_of_rows_so_a_repeated_text_is_drawn_as_often_as_it_counts():
    with closing(Texts(":memory:")) as texts:
        for text in ["seen"] * 500 + ["common"] * 900 + [f"rare {number}" for number in range(100)]:
            texts.add(text.encode(), Item(text), cached=False)
        texts.assign([0])
        assert sorted(texts.draw_rows(5000, random.Random(0))) == [1] * 900 + list(range(2, 102))
        assert 170 < texts.draw_rows(200, random.Random(0)).count(1) < 190

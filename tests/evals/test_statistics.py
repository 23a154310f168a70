import pytest
from hypothesis import given
from hypothesis import strategies as st

from guarita.evals.statistics import compare, correct, percent, percentile, rate


def test_wilsons_interval():
    found = rate(81, 263)
    assert (found.low, found.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)


@given(st.integers(1, 500).flatmap(lambda of: st.tuples(st.integers(0, of), st.just(of))), st.integers(1, 9))
def test_repeating_the_same_cases_does_not_narrow_an_interval(counts, tries):
    count, of = counts
    once, repeated = rate(count, of), rate(count * tries, of * tries, tries)
    assert 0 <= once.low <= round(once.rate, 6) <= once.high <= 1
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high), abs=1e-5)


def test_only_the_shared_cases_that_differ_are_evidence():
    ours = dict(enumerate([1] * 9 + [0] + [1] * 90)) | {"ours alone": 1}
    found = compare("a", ours, "b", dict(enumerate([0] * 9 + [1] + [1] * 90)))
    assert (found.cases, found.difference, found.p_value, found.noise) == (100, 0.08, 22 / 1024, False)
    several = [found, *(compare("a", ours, "c", ours) for _ in range(2))]
    correct(several)
    assert found.noise and found.p_value == 66 / 1024


def test_rounding_hides_no_failure():
    assert [percent(share) for share in (1, 0.999, 0.001, 0)] == ["100%", ">99%", "<1%", "0%"]
    assert [percentile(range(1, 101), share) for share in (0.5, 0.95)] == [50, 95]

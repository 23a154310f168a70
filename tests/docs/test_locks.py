import pytest

from tests.support.shared import ROOT

PLACES = (
    "requirements/*.txt",
    "benchmarks/environments/*.txt",
    "benchmarks/environments/*/package-lock.json",
    "tests/conformance/node/package-lock.json",
)


@pytest.mark.parametrize("place", PLACES)
def test_a_lock_file_holds_no_address(place):
    locks = list(ROOT.glob(place))
    assert locks
    assert [lock.name for lock in locks if "://" in lock.read_text("utf-8")] == []

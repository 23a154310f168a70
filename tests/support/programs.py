"""Programs that some tests need."""

import os

import pytest


def missing(reason):
    """Skips the test, except in CI, which installs everything."""
    if os.environ.get("GUARITA_REQUIRE_PROGRAMS"):
        pytest.fail(reason)
    pytest.skip(reason)

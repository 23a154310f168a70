import pytest

from guarita.testing import FakeProvider


@pytest.fixture(scope="module")
def fake():
    with FakeProvider() as fake:
        yield fake

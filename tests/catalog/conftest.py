import pytest

from guarita.config import parse_config


@pytest.fixture(scope="session")
def catalog():
    return parse_config("", env={"ANTHROPIC_API_KEY": "secret-anthropic"}).catalog

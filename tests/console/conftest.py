import pytest

from tests.console.site import opened
from tests.support.browser import browser, page  # noqa: F401
from tests.support.postgres import database_url, postgres, postgres_url  # noqa: F401


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with opened(tmp_path_factory.mktemp("console")) as site:
        yield site


@pytest.fixture
def client(site):
    with site.logged_in() as client:
        yield client


@pytest.fixture
def tab(site, page):  # noqa: F811
    """A browser's page with a session."""
    assert page.request.post(f"{site.url}/login", form={"token": site.admin}, max_redirects=0).status == 303
    return page

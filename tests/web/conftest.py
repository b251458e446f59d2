import pytest

from tests.web.serving import sales_mart, serving


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return sales_mart(tmp_path_factory.mktemp("shop"), 'memory = "100MB"')


@pytest.fixture(scope="session")
def server(shop):
    with serving(shop.folder) as running:
        yield running

import pytest

from tests.services.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running

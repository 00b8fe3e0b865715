import os
from pathlib import Path

import pytest

from tests.rig import Rig
from tests.services.kafka import Broker


@pytest.fixture(scope="session")
def broker():
    """Shared by all tests. One that stops it must leave it running again."""
    with Broker() as running:
        yield running


@pytest.fixture
def rig(tmp_path):
    """Opens a monitor in a new state folder."""
    opened = []

    def open_rig(**settings):
        opened.append(Rig(tmp_path / f"state-{len(opened)}", **settings))
        return opened[-1]

    yield open_rig
    for each in opened:
        each.close()


@pytest.fixture(params=["kafka-python", "librdkafka"])
def client(request):
    return request.param


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("REFERENCE_DATA")
    if not folder:
        pytest.skip("set REFERENCE_DATA to the folder of reference data sets")
    return Path(folder)


def fail_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("REQUIRE_SERVICES") == "1":
        report.outcome = "failed"
        report.longrepr = f"REQUIRE_SERVICES=1 allows no skip. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    lacks_data = "reference_data" in item.fixturenames and not os.environ.get("REFERENCE_DATA")
    return report if lacks_data else fail_if_skipped(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))

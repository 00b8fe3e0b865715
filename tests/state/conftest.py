import pytest

from tests.state.rig import Rig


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

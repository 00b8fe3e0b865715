import uuid

import pytest

from tests.services.monitor import settings_file


@pytest.fixture
def configure(broker, tmp_path):
    """Writes a settings file for a topic, and returns the flag that names it. One test's files share a state folder."""
    group = uuid.uuid4().hex

    def write(topic, kafka=None, **settings):
        kafka = {"bootstrap_servers": broker.address, "topic": topic, "group": group, **(kafka or {})}
        defaults = {"state_dir": str(tmp_path / "state"), "checkpoint_interval": 0.2}
        return f"--config={settings_file(tmp_path, kafka=kafka, **defaults | settings)}"

    write.group = group
    return write

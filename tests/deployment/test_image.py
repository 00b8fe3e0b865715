"""The image's variables and health check, run natively."""

import json
import os
import re
import subprocess
import sys

import pytest

from monitor.config.load import load_settings
from monitor.state.database import FILE_NAME, folder_for
from tests.deployment.files import ROOT
from tests.services import free_port
from tests.services.monitor import Service, monitor, settings_file

DOCKERFILE = (ROOT / "Dockerfile").read_text()
VARIABLES = dict(re.findall(r"(MONITOR_\w+)=(\S+)", DOCKERFILE))
VOLUME = "/var/lib/classifier-monitor"


@pytest.mark.parametrize("given", [None, {}, {"listen": None, "state_dir": None}])
def test_it_serves_on_every_address_and_keeps_its_state_where_it_always_has(given, caplog):
    settings = load_settings(given, environ=VARIABLES, flag_variables=["MONITOR_CONFIG"])
    assert (settings.listen, str(folder_for(settings)), caplog.messages) == ("0.0.0.0:8710", VOLUME, [])


def test_a_settings_file_wins_over_the_image_and_a_users_variable_over_both(tmp_path):
    file = settings_file(tmp_path, listen="0.0.0.0:9000", state_dir="/data")
    settings = load_settings(file, environ=VARIABLES)
    assert (settings.listen, settings.state_dir) == ("0.0.0.0:9000", "/data")
    assert load_settings(file, environ=VARIABLES | {"MONITOR_STATE_DIR": "/other"}).state_dir == "/other"


def test_counts_in_the_volume_are_not_left_behind_and_the_health_check_follows_the_settings(tmp_path):
    volume, own = tmp_path / "volume", tmp_path / "own"
    volume.mkdir()
    (volume / FILE_NAME).write_text("counts")
    file = settings_file(tmp_path, state_dir=str(own), kafka={"bootstrap_servers": f"127.0.0.1:{free_port()}"})
    variables = {name: value.replace(VOLUME, str(volume)) for name, value in VARIABLES.items()}
    variables = os.environ | variables | {"MONITOR_CONFIG": str(file)}
    refusal = monitor("run", "--listen", f"127.0.0.1:{free_port()}", status=2, env=variables, timeout=30).stderr
    assert f"`state_dir` is {own}, which holds no counts, but {volume} does" in refusal

    _, *check = json.loads(re.search(r"HEALTHCHECK.*\n +CMD (.*)", DOCKERFILE)[1])
    with Service("run", "--reset", env=variables) as service:
        assert (own / FILE_NAME).exists() and (volume / FILE_NAME).read_text() == "counts"
        variables["MONITOR_CONFIG"] = str(settings_file(tmp_path, listen=service.address))
        assert subprocess.run([sys.executable, *check], env=variables).returncode == 0
    assert subprocess.run([sys.executable, *check], env=variables).returncode == 1

"""The default state folder is named for the brokers' addresses, which change while the cluster stays the same."""

import gzip
import os

import pytest

from monitor.state.neighbours import neighbours_of
from tests.end_to_end.streams import stream
from tests.services import free_port, wait_until
from tests.services.monitor import Service, as_json, monitor
from tests.state.formats import CURSOR, file_of


def test_counts_follow_a_topic_to_new_addresses_and_never_pass_to_another_topic(broker, tmp_path):
    topic, other = broker.create_topic(), broker.create_topic()
    env = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    dead, alias = f"127.0.0.1:{free_port()}", f"localhost:{broker.port}"

    def run(*addresses):
        return "run", "--topic", topic, "--bootstrap-servers", ",".join(addresses)

    def refusal(*arguments):
        return monitor(*arguments, "--listen", f"127.0.0.1:{free_port()}", env=env, status=2, timeout=60).stderr

    def folders():
        return set(tmp_path.glob(f"*/{topic}-*"))

    broker.produce(topic, as_json(stream(30)))
    with Service(*run(broker.address), env=env) as service:
        service.report_at(30)
        wait_until(lambda: [*neighbours_of(min(folders()))])
        assert "Another monitor is using" in refusal(*run(alias))
        assert service.stop() == 0
    [first] = folders()
    broker.delete_records(topic, 0, 30)  # So that counting afresh could not give the same number.
    broker.produce(topic, as_json(stream(5)))
    assert f"--state-dir {first}" in refusal("run", "--topic", other, *run(alias)[1:])

    waiting = Service(*run(dead), env=env).start(wait=False)
    with Service(*run(dead, broker.address), env=env) as service:
        assert service.report_at(35)["events"] == 35
        assert service.stop() == 0
    [second] = folders()
    assert second != first
    try:
        wait_until(lambda: "cannot yet tell whether earlier counts are of this cluster" in waiting.log)
        assert (waiting.stop(), folders()) == (0, {second})
    finally:
        waiting.kill()

    broker.delete_topic(topic)
    broker.produce(broker.create_topic(name=topic), as_json(stream(7)))
    with Service(*run(alias), env=env) as service:
        assert service.report_at(7)["events"] == 7
    assert len(folders()) == 2 and second in folders()


@pytest.mark.parametrize("number", [1, 2])
def test_folders_of_released_formats_are_recognised(tmp_path, number):
    (folder := tmp_path / "predictions-0000").mkdir()
    (folder / "state.sqlite").write_bytes(gzip.decompress(file_of(number).read_bytes()))
    assert [*neighbours_of(tmp_path / "new")] == [(folder, ["predictions"], CURSOR)]

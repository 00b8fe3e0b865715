import sys
import threading

import confluent_kafka
import crc32c
import pytest

from tests.services import wait_until
from tests.services.kafka import Broker
from tests.sources.kafka.reading import numbered, read
from tests.sources.kafka.segments import batches_of, segment


@pytest.fixture(scope="module")
def broker():
    """Not the shared one, since a broker with a damaged log cannot start again."""
    with Broker() as running:
        yield running


def damage(path, index, spoil, mend_checksum=False):
    start, end, _ = list(batches_of(path))[index]
    with open(path, "r+b") as log:
        log.seek(start)
        batch = bytearray(spoil(log.read(end - start)))
        if mend_checksum:
            batch[17:21] = crc32c.crc32c(batch[21:]).to_bytes(4)
        log.seek(start)
        log.write(batch)


def garble_records(batch):
    return batch[:61].ljust(len(batch), b"\xff")


@pytest.mark.parametrize(
    ("codec", "index", "spoil"),
    [
        ("none", 1, lambda batch: batch.replace(b"batch", b"botch", 1)),
        ("gzip", 0, garble_records),
        ("none", 2, lambda batch: batch[:8] + (3).to_bytes(4) + batch[12:]),
    ],
    ids=["checksum", "decompression", "refused by the broker"],
)
def test_damaged_batch_is_skipped_and_nothing_else(broker, open_reader, codec, index, spoil):
    topic = broker.create_topic(2)
    batches = [numbered(size, prefix=f"{'batch' * 9}{size}") for size in (3, 6, 2)]
    for batch in batches:
        broker.produce(topic, batch, partitions=0, compression_type=codec)
    broker.produce(topic, [b"other"], partitions=1)
    assert len(list(batches_of(segment(broker, topic)))) == 3
    damage(segment(broker, topic), index, spoil, mend_checksum=codec != "none")
    lost = batches.pop(index)
    reader = open_reader(topic, properties={"fetch.min.bytes": "1"})
    assert sorted(read(reader, 12 - len(lost))) == sorted([*batches[0], *batches[1], b"other"])
    assert (reader.status().unreadable, reader.status().missed) == ({(topic, 0): len(lost)}, {})


def test_header_name_that_is_not_text_costs_at_most_its_batch(broker, open_reader):
    topic = broker.create_topic()
    for value in (b"odd", b"sound"):
        broker.produce(topic, [value], headers=[{"name": b"1"}])
    damage(segment(broker, topic), 0, lambda batch: batch.replace(b"name", b"\xff" * 4), mend_checksum=True)
    reader = open_reader(topic)
    [records] = wait_until(lambda: reader.poll(1))
    # As in a process that has run for a while. Optimised code overlooks a pending error, and a cold cache clears it.
    assert [records.headers(len(records) - 1) for _ in range(1000)] == [{"name": b"1"}] * 1000
    sys._clear_type_cache()
    headers = [records.headers(index) for index in range(len(records))]
    assert records.headers(0) == headers[0]
    assert (headers, reader.status().unreadable) in (([{}, {"name": b"1"}], {}), ([{"name": b"1"}], {(topic, 0): 1}))


@pytest.mark.parametrize("client", ["librdkafka"])
def test_reading_goes_on_though_the_library_never_finishes_closing_a_consumer(broker, open_reader, monkeypatch):
    topic, released = broker.create_topic(), threading.Event()

    class Stuck(confluent_kafka.Consumer):
        def close(self):
            released.wait()
            super().close()

    for batch in ([b"batch"], [b"sound"]):
        broker.produce(topic, batch, compression_type="none")
    damage(segment(broker, topic), 0, lambda batch: batch.replace(b"batch", b"botch"))
    monkeypatch.setattr(confluent_kafka, "Consumer", Stuck)
    try:
        assert read(open_reader(topic), 1) == [b"sound"]
    finally:
        released.set()

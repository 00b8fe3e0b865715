"""The monitor's own parser of record batches, against kafka-python's."""

import math
import struct
import tracemalloc
from random import Random
from types import SimpleNamespace

import pytest
from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.protocol.consumer import IsolationLevel
from kafka.record import MemoryRecords

from monitor.events.payloads import MAX_RECORD_BYTES
from monitor.sources.kafka import batches, large_batches
from monitor.sources.kafka.batches import Batches
from monitor.sources.kafka.client import BATCH_BYTES
from monitor.sources.kafka.unpacking import Unpacker
from tests.sources.kafka.logs import CODECS, HEADER_BYTES, batch, mended, old_messages, plain, random_log

PARTITION = ("t", 0)


@pytest.fixture(params=["whole", "in sections"])
def either_path(request, monkeypatch):
    if request.param == "in sections":
        monkeypatch.setattr(batches, "WHOLE_RECORDS", 0)
        monkeypatch.setattr(large_batches, "_SECTION_BYTES", 300)
        monkeypatch.setattr("monitor.sources.kafka.compression._PIECE_BYTES", 100)


def deliveries(answers, limit=10_000):
    unpacker = Unpacker()
    for partition, answer in answers:
        unpacker.add(partition, answer)
    has_more = True
    while has_more:
        has_more = unpacker.fill(limit)
        yield (fetched := unpacker.deliver())
        has_more &= not fetched.suspect


def ours(answers, limit=10_000):
    rows, offsets, suspect = [], {}, set()
    for fetched in deliveries(answers, limit):
        assert fetched.counts.total() == sum(map(len, fetched.records))
        offsets |= fetched.offsets
        suspect |= fetched.suspect
        for records in fetched.records:
            for at, (value, time) in enumerate(zip(records.values, records.times.tolist(), strict=True)):
                assert value is None or type(value) is bytes
                time = None if math.isnan(time) else time
                rows.append((records.position(at), time, records.key(at), value, records.headers(at)))
    return rows, offsets, suspect


def theirs(data, offset, aborted=(), partition=PARTITION):
    parser = Fetcher.PartitionRecords(
        offset,
        TopicPartition(*partition),
        MemoryRecords(data),
        isolation_level=IsolationLevel.READ_COMMITTED,
        aborted_transactions=[SimpleNamespace(first_offset=first, producer_id=id) for first, id in aborted],
    )
    rows = []
    for each in parser.take():
        time = None if each.timestamp is None or each.timestamp < 0 else float(each.timestamp) / 1000
        position = f"{each.topic}[{each.partition}] offset {each.offset}"
        rows.append((position, time, each.key, each.value, dict(each.headers)))
    return rows, parser.next_fetch_offset, parser.leader_epoch


def offset_of(row):
    return int(row[0].split()[-1])


def test_agrees_with_the_library_from_any_offset_to_any_cut(either_path):
    total = 0
    for seed in range(250):
        random, answers, expected, ends = Random(seed), [], [], {}
        for number in range(random.choice([1, 3])):
            (parts, aborts), partition = random_log(random), ("t", number)
            parts = parts[random.randrange(len(parts)) :]
            offset = max(0, parts[0][1] - random.choice([1, 2, 5, 10_000]))
            aborted = [(first, producer) for first, producer, marked in aborts if marked >= parts[0][1] - 1]
            data = b"".join(part for part, _ in parts)
            data = data[: random.choice([len(data), random.randint(len(parts[0][0]), len(data))])]
            rows, ends[partition], epoch = theirs(data, offset, aborted, partition)
            answer = Batches(data, offset, aborted)
            assert (answer.next_offset, answer.epoch_before(answer.next_offset)) == (ends[partition], epoch), seed
            answers.append((partition, answer))
            expected += rows
        assert ours(answers, random.choice([1, 7, 10_000])) == (expected, ends, set()), seed
        total += len(expected)
    assert total > 3000


def test_any_bytes_give_records_or_a_fault_and_spare_the_batches_before(either_path):
    outcomes = set()
    for seed in range(500):
        random = Random(seed)
        parts = [part for part, _ in random_log(random)[0]]
        index = random.randrange(len(parts))
        spoiled = bytearray(parts[index])
        for _ in range(random.choice([1, 1, 2, 10])):
            at = random.randrange(17, min(len(spoiled), random.choice([80, 10**6])))
            spoiled[at] = random.choice([0, 1, 0x7F, 0x80, 0xFF, random.randrange(256)])
        before = b"".join(parts[:index])
        data = before + mended(spoiled) + b"".join(parts[index + 1 :])
        if seed % 4 == 0:
            at = len(before) + random.randrange(17)
            data = data[:at] + random.randbytes(random.choice([1, 4, 200])) + data[at + 1 :]
        answer = Batches(data, 0)
        rows, offsets, suspect = ours([(PARTITION, answer)])
        found = [offset_of(row) for row in rows]
        assert all(offset < offsets[PARTITION] for offset in found), seed
        assert found == sorted(set(found)), seed
        assert suspect or offsets[PARTITION] == answer.next_offset > 0, seed
        if seed % 4:
            sound = theirs(before, 0)[0]
            assert rows[: len(sound)] == sound, seed
        outcomes.add(bool(suspect))
    assert outcomes == {True, False}


def test_a_spoiled_record_is_read_as_the_library_reads_it_or_costs_its_whole_batch(either_path):
    first, records = (
        batch(0, plain([b"first"])),
        [(at, 1000 + at, b"key", b"v" * 70, [("h", None)] * (at % 3)) for at in range(4)],
    )
    sound, faults = batch(1, records), 0
    for at in range(HEADER_BYTES - 4, len(sound)):
        # The library takes the byte after a record's length for a varint, which it is not.
        is_unused = sound[at - 2] > 127 and sound[at - 1 : at + 1] == b"\x01\x00"
        for byte in () if is_unused or sound[at] in b"vh" else (0, 1, 0x85):
            data = first + mended(sound[:at] + bytes([byte]) + sound[at + 1 :])
            rows, offsets, suspect = ours([(PARTITION, Batches(data, 0))], limit=1)
            faults += bool(suspect)
            assert (rows, offsets[PARTITION]) == theirs(first if suspect else data, 0)[:2], (at, byte)
    assert faults > 50


def test_a_fault_holds_back_what_follows_it_and_names_its_partition():
    good, short = batch(0, plain([b"a", b"b"])), bytearray(batch(2, plain([b"c", b"d"])))
    struct.pack_into(">i", short, HEADER_BYTES - 4, 3)
    answers = [(("t", 0), good), (("t", 1), good + mended(short)), (("t", 2), good)]
    rows, offsets, suspect = ours([(partition, Batches(data, 0)) for partition, data in answers])
    assert (len(rows), offsets, suspect) == (4, {("t", 0): 2, ("t", 1): 2, ("t", 2): 0}, {("t", 1)})


def test_a_base_offset_that_leaps_over_the_next_batch_is_a_fault():
    data = b"".join(batch(base, plain([b"a", b"b"])) for base in (0, 1002, 4))
    rows, offsets, suspect = ours([(PARTITION, Batches(data, 0))])
    assert (len(rows), offsets, suspect) == (2, {PARTITION: 2}, {PARTITION})


def test_only_the_first_delivery_from_an_answer_has_arrivals():
    data = b"".join(batch(base, plain([b"a"])) for base in range(2))
    assert [each.has_arrivals for each in deliveries([(PARTITION, Batches(data, 0))], 1)] == [True, False, False]


def sizes_and_peak(data, offset=0):
    tracemalloc.start()
    try:
        sizes = []
        for fetched in deliveries([(PARTITION, Batches(data, offset))]):
            assert not fetched.suspect
            sizes.append([len(value) for records in fetched.records for value in records.values])
        return sizes, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("compression", [*(name for name in CODECS if name != "snappy"), "format 1"])
def test_a_large_batch_comes_in_bounded_deliveries_and_a_huge_record_is_never_held(compression):
    records = plain([bytes(900_000)] * 20 + [bytes(50_000_000), b"last"])
    data = old_messages(0, records, 1, 3) if compression == "format 1" else batch(0, records, compression)
    sizes, peak = sizes_and_peak(data, offset=3)
    assert [size for each in sizes for size in each] == [900_000] * 17 + [MAX_RECORD_BYTES + 1, 4]
    assert max(map(sum, sizes)) <= BATCH_BYTES + MAX_RECORD_BYTES
    assert peak < 40_000_000


def test_one_snappy_block_is_unpacked_whole_but_delivered_in_parts():
    sizes, _ = sizes_and_peak(batch(0, plain([bytes(900_000)] * 20), "snappy"))
    assert (sum(map(len, sizes)), max(map(len, sizes))) == (20, 7)


def test_nothing_of_a_large_batch_is_delivered_if_its_end_is_damaged():
    data = bytearray(batch(0, plain([bytes(900_000)] * 20), "gzip"))
    data[-5] ^= 1
    assert ours([(PARTITION, Batches(mended(data), 0))]) == ([], {PARTITION: 0}, {PARTITION})

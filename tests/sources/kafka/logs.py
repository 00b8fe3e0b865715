"""A partition's log as bytes, written by kafka-python's builders, with what a broker does to it afterwards."""

import gzip
import struct
import zlib

import crc32c
import zstandard
from kafka import codec
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder

LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x08, 0x10, 0x20
HEADER_BYTES = 61


def in_halves(compress):
    return lambda body: compress(body[: len(body) // 2]) + compress(body[len(body) // 2 :])


CODECS = {
    "none": (0, bytes),
    "gzip": (1, lambda body: gzip.compress(body, 1, mtime=0)),
    "gzip in two members": (1, in_halves(lambda body: gzip.compress(body, 1, mtime=0))),
    "snappy": (2, lambda body: codec.snappy_encode(body, xerial_compatible=False)),
    "xerial snappy": (2, codec.snappy_encode),
    "lz4": (3, codec.lz4_encode),
    "zstd": (4, codec.zstd_encode),
    "zstd in two frames": (4, in_halves(zstandard.ZstdCompressor(write_content_size=False).compress)),
}


def batch(base, records, compression="none", *, span=None, flags=0, producer=-1, epoch=0):
    """Each record is an offset less `base`, a time, a key, a value and headers. `span` offsets belong to the batch."""
    builder = DefaultRecordBatchBuilder(2, 0, False, producer, min(producer, 0), min(producer, 0), 2**31)
    for record in records:
        builder.append(*record)
    built = bytes(builder.build())
    number, compress = CODECS[compression if records else "none"]
    data = bytearray(built[:HEADER_BYTES] + compress(built[HEADER_BYTES:]))
    struct.pack_into(">qii", data, 0, base, len(data) - 12, epoch)
    struct.pack_into(">hi", data, 21, number | flags, (span or records[-1][0] + 1) - 1)
    return mended(data)


def plain(values):
    return [(delta, 1000, None, value, []) for delta, value in enumerate(values)]


def marker(offset, producer, is_commit, epoch=0):
    records = [(0, 1000, struct.pack(">hh", 0, is_commit), bytes(6), [])]
    return batch(offset, records, flags=TRANSACTIONAL | CONTROL, producer=producer, epoch=epoch)


def old_messages(base, records, magic, number, is_stamped=False):
    """Messages of format 0 or 1, within one outer message if `number` is that of a codec."""
    builder = LegacyRecordBatchBuilder(magic, number, 2**31)
    for delta, time, key, value, _ in records:
        builder.append(delta if magic and number else base + delta, time, key, value)
    data = bytearray(builder.build())
    if not number:
        return bytes(data)
    struct.pack_into(">q", data, 0, base + records[-1][0])
    if magic and is_stamped:
        struct.pack_into(">Bq", data, 17, number | LOG_APPEND_TIME, 777)
    return mended(data)


def mended(data):
    """One batch or message, with the checksum that it should have."""
    if data[16] == 2:
        return bytes(data[:17] + crc32c.crc32c(data[21:]).to_bytes(4) + data[21:])
    return bytes(data[:12] + zlib.crc32(data[16:]).to_bytes(4) + data[16:])


def random_records(random):
    def field():
        return random.choice([None, b"", *(random.randbytes(random.randrange(size)) for size in (9, 70, 200))])

    records, delta = [], -1
    for _ in range(random.choice([1, 1, 3, 3, 20])):
        delta += random.choice([1, 1, 1, 2, 300])
        time = random.choice([1_700_000_000_000 + random.randrange(100), random.randrange(2**60), -1])
        value = field() if random.random() < 0.98 else random.randbytes(random.randrange(8100, 8300))
        headers = [(random.choice(["id", "", "é" * 40]), field()) for _ in range(random.choice([0, 0, 1, 3]))]
        records.append((delta, time, field(), value, headers))
    return records


def random_log(random):
    """Its parts, each with the offset that follows it; and the first offset, producer and marker of each abort."""
    parts, aborted, open_since, offset = [], [], {}, random.choice([0, 5, 2**40])
    for _ in range(random.choice([0, 0, 2])):
        records, magic = random_records(random), random.randrange(2)
        data = old_messages(offset, records, magic, random.randrange(3 + magic), random.random() < 0.3)
        offset += records[-1][0] + 1
        parts.append((data, offset))
    for epoch in range(random.randrange(1, 12)):
        producer = random.choice([-1, -1, 1, 2])
        if producer in open_since and random.random() < 0.5:
            first, is_commit, span = open_since.pop(producer), random.random() < 0.5, 1
            aborted += [] if is_commit else [(first, producer, offset)]
            data = marker(offset, producer, is_commit, epoch)
        else:
            records = random_records(random)
            span = records[-1][0] + random.choice([1, 1, 4])
            flags = LOG_APPEND_TIME * (random.random() < 0.2) | TRANSACTIONAL * (producer > 0)
            kept, compression = records if random.random() < 0.9 else [], random.choice(list(CODECS))
            data = batch(offset, kept, compression, span=span, flags=flags, producer=producer, epoch=epoch)
            if producer > 0:
                open_since.setdefault(producer, offset)
        parts.append((data, offset + span))
        offset += span + random.choice([0, 0, 0, 9])
    return parts, aborted

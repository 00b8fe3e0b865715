"""A broker's log segments, as they lie on disk."""

import struct


def segment(broker, topic, partition=0):
    return broker.data / f"{topic}-{partition}" / f"{0:020}.log"


def batches_of(path):
    """The start, end and attributes of each record batch in a log segment."""
    log, start = path.read_bytes(), 0
    while start < len(log):
        _, length, _, _, _, attributes = struct.unpack_from(">qiibIh", log, start)
        yield start, start + 12 + length, attributes
        start += 12 + length


def record_counts(path):
    log = path.read_bytes()
    return [int.from_bytes(log[start + 57 : start + 61]) for start, _, _ in batches_of(path)]

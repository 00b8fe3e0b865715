"""Where Kafka's records lie."""

from collections.abc import Sequence

import numpy as np

from monitor.events.positions import Positions
from monitor.sources.kafka.client import place
from monitor.stats.arrays import Ints
from monitor.stats.columns import Names


def positions_in(topic: str, partitions: Sequence[int], sizes: Ints, offsets: Ints) -> Positions:
    """For records that come in runs of these sizes, each from one partition."""
    origins = Names.of(place(topic, each, "").rstrip() for each in partitions)
    return Positions(Names(np.repeat(origins.codes, sizes), origins.names), offsets)

"""Sets up the formats other than plain JSON. Their libraries are an extra, and are imported only if they are used."""

from collections.abc import Callable, Collection
from functools import partial

from monitor.config.settings import Settings
from monitor.errors import MonitorError
from monitor.events.payloads import Unwrap


def unwraps(settings: Settings, keys: Collection[str], advice: dict[str, str]) -> tuple[Unwrap | None, Unwrap | None]:
    """For events, and for labels. They give at least `keys`, and put what is misleading in a schema into `advice`."""
    if not (settings.schema_registry or settings.protobuf):
        return None, None
    try:
        return _unwraps(settings, keys, advice)
    except ImportError as error:
        setting = "schema_registry" if settings.schema_registry else "protobuf"
        raise MonitorError(f"`{setting}` needs the `registry` extra, which brings {error.name}") from None


def _unwraps(settings: Settings, keys: Collection[str], advice: dict[str, str]) -> tuple[Unwrap, Unwrap | None]:
    from monitor.events.protobuf import Messages

    messages = Messages(keys, settings.fields, advice)
    events: Callable[[bytes], object] = bytes
    labels: Callable[[bytes], object] = bytes
    if own := settings.protobuf:
        events = _unless_json(messages.in_file(own.descriptor_set, own.message, "protobuf.message"))
        # Protobuf does not say which message it is, and a label that is read as an event would seem to be class 0.
        if settings.kafka.labels_topic in settings.kafka.topics:
            if own.labels_message not in (None, own.message):
                raise MonitorError("`protobuf.labels_message` needs a `kafka.labels_topic` that holds only labels")
            labels = events
        elif own.labels_message:
            labels = _unless_json(messages.in_file(own.descriptor_set, own.labels_message, "protobuf.labels_message"))
    if not settings.schema_registry:
        return (lambda value, *_: events(value)), None if labels is bytes else lambda value, *_: labels(value)
    from monitor.events.registry import RegistryDecoder

    scores = {step for path in settings.fields.score_paths for step in path.split(".")}
    unwrap = RegistryDecoder(settings.schema_registry, messages, scores).unwrap
    return partial(unwrap, unframed=events), partial(unwrap, unframed=labels)


def _unless_json(read: Callable[[bytes], object]) -> Callable[[bytes], object]:
    """In Protobuf these two bytes would open a group, which proto3 does not have."""
    return lambda value: value if value.startswith((b"{", b"[")) else read(value)

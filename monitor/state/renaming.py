"""Gives a class its present name in the parts that hold it by name. Counts hold it by code."""

from collections.abc import Mapping
from typing import TypeVar

from msgspec.structs import replace

from monitor import codec
from monitor.alerting.change import Change
from monitor.alerting.changes import Watches
from monitor.alerting.judges import StoredPanel
from monitor.alerting.record import PastBreach
from monitor.tracking.model import Part

OfClass = TypeVar("OfClass", Change, PastBreach, StoredPanel)


def with_classes_renamed(parts: dict[Part, bytes], names: Mapping[str, str]) -> dict[Part, bytes]:
    def renamed(one: OfClass) -> OfClass:
        return replace(one, class_=one.class_ and names.get(one.class_, one.class_))

    def rewritten(part: Part, data: bytes) -> tuple[Part, bytes]:
        if part.kind == "judges":
            panel, (limit, _, class_) = codec.decode(data, StoredPanel), part.window.rpartition(" ")
            if class_ == panel.class_:  # Its key ends with the class, unless that is the positive one.
                part = part._replace(window=f"{limit} {names.get(class_, class_)}")
            return part, codec.encode(renamed(panel))
        if part.kind == "breaches":
            return part, codec.encode([renamed(each) for each in codec.decode(data, list[PastBreach])])
        if part.kind == "drift":
            own = codec.decode(data, Watches)
            own.changes, own.alarms = ([renamed(each) for each in listed] for listed in (own.changes, own.alarms))
            return part, codec.encode(own)
        return part, data

    return dict(rewritten(*each) for each in parts.items()) if names else parts

"""Why a framed record was not decoded. Kept apart from the registry client, whose libraries are an extra."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class UnreadableRecord(Exception):
    """The record is at fault, and no retry will help: reject it."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


class RegistryUnavailable(Exception):
    """The registry gave no usable answer. The record may be fine: wait, then try it again."""


class RegistryBusy(RegistryUnavailable):
    """Nothing has failed: the answer is still on its way."""


@dataclass(frozen=True)
class Impossible:
    """Stands in for a value such as a date in the year 300,000. It costs nothing unless its field is read."""

    kind: str

    def __repr__(self) -> str:
        return f"<impossible {self.kind}>"


def or_impossible(convert: Callable[..., Any], kind: str) -> Callable[..., Any]:
    def converted(*arguments: Any) -> Any:
        try:
            return convert(*arguments)
        except (ValueError, ArithmeticError):
            return Impossible(kind)

    return converted

"""Why a framed record was not decoded. Kept apart from the registry client, whose libraries are an extra."""


class UnreadableRecord(Exception):
    """The record is at fault, and no retry will help: reject it."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


class RegistryUnavailable(Exception):
    """The registry gave no usable answer. The record may be fine: wait, then try it again."""

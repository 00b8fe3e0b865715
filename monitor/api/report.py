"""A snapshot in the forms that a program or a notebook wants."""

from collections.abc import Sequence
from html import escape
from typing import Any

import msgspec

from monitor.outputs.page import html_report
from monitor.outputs.report import Reports
from monitor.outputs.text import text_report
from monitor.outputs.warnings import notices_in, warnings_about
from monitor.snapshot import Snapshot
from monitor.text import printable


class Report:
    """The figures at one moment. It never changes."""

    def __init__(self, snapshot: Snapshot, advice: Sequence[str], source: str, labels_path: str | None = None) -> None:
        self._snapshot, self._advice, self._source, self._labels_path = snapshot, advice, source, labels_path

    @property
    def warnings(self) -> list[str]:
        """What `monitor report` writes to standard error: doubtful fields, rejections and notices."""
        return [*self._faults(), *notices_in(self._snapshot)]

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return msgspec.json.decode(b"".join(Reports().encoded(self._snapshot)), type=dict[str, Any])

    def to_html(self) -> str:
        """One document that needs no network."""
        if not self._snapshot.models:
            return f"<!doctype html><title>classifier-monitor</title><pre>{escape(str(self))}</pre>"
        return html_report(self._snapshot, self._source, self._labels_path)

    def to_text(self, verbose: bool = False) -> str:
        """The verdict and a few figures, as `print` shows them. With `verbose`, every figure."""
        faults = "".join(f"\n  {words}" for words in map(printable, self._faults()))
        return text_report(self._snapshot, verbose, "to_text(verbose=True)") + (faults and f"\n\nWarnings{faults}")

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        """In a sandboxed frame, the page's styles and scripts cannot reach the notebook."""
        faults = "".join(f"<p><b>Warning:</b> <code>{escape(printable(each))}</code></p>" for each in self._faults())
        document = self.to_html().replace("&", "&amp;").replace('"', "&quot;")
        style = "width: 100%; height: 800px; border: 0"
        return f'{faults}<iframe title="Report" sandbox="allow-scripts" style="{style}" srcdoc="{document}"></iframe>'

    def _faults(self) -> list[str]:
        """The text and the page show the notices themselves."""
        return [*self._advice, *warnings_about(self._snapshot)]

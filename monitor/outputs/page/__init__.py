"""The live page and the HTML report: one document, which either fetches its data or carries it."""

from monitor.outputs.page.saved import html_report

__all__ = ["html_report"]

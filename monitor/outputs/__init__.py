"""Snapshots as gauges, JSON, text and a page."""

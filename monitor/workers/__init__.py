"""Scaling out: workers tally their share of a topic, and one monitor merges their summaries."""

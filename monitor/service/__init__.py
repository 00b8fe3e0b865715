"""The long-running monitor: when to read, review, checkpoint and publish."""

"""The long-running processes: the monitor, and the workers that can feed it."""

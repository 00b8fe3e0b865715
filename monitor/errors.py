"""The failure that a user can mend."""


class MonitorError(Exception):
    """Bad usage, settings, file or state. The command line prints the message and exits 2."""

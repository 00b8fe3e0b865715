"""Incidents and alarms: how they are found among each entity's events, and counted. No I/O, clock or settings."""

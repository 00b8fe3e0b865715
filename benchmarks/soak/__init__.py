"""Monitors and workers of both clients, on three real brokers, through a seeded series of faults."""

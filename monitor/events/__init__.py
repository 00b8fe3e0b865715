"""Turns bytes and rows into columns of events."""

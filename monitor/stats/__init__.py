"""The mathematics: pure numpy, with no I/O, clock or settings file."""

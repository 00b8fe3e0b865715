"""What the monitor knows about each model, and the snapshots that readers see."""

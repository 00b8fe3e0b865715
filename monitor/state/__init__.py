"""What lives on disk: checkpoints and the label join."""

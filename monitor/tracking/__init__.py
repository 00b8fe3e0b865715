"""The ledger: what is counted for each model, and what those counts mean."""

"""The label join: it pairs predictions with labels that come later, and hands the pairs to the ledger."""

"""What is worth an alert: objectives that are breached, and rates that have changed."""

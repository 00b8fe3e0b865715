"""The alert rules and the dashboard, linked from config/ so that a wheel carries them."""

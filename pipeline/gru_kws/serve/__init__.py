"""A Wyoming wake-word service, as Home Assistant and its satellites use."""

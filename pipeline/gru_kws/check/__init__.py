"""Finds the faults of audio that was captured from a device."""

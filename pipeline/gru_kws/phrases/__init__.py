"""From typed text to what the decoder searches."""

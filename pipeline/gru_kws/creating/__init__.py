"""Models of typed phrases, made from a network with phoneme outputs and with no training."""

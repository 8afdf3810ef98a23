"""Synthesizes the speech that the recordings lack."""

import os

# ONNX Runtime reads this as it loads. It would otherwise report its use, with a device ID.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

"""Who said what: recognising speech, keeping the words with their audio, and finding them again."""

import os

# ONNX Runtime, which runs the speech detector, reports to Microsoft unless this is set before it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

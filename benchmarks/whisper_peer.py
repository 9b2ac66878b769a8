"""python -m benchmarks.whisper_peer MODEL FILE...: plain faster-whisper, with its own voice detector.

It prints the text of each file (one channel at 16 kHz), as JSON. It has the 8-bit arithmetic and the one thread that
`transcribe` has.
"""

import json
import os
import sys

import soundfile

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def main() -> None:
    from faster_whisper import WhisperModel

    model = WhisperModel(sys.argv[1], compute_type="int8", cpu_threads=1)
    sounds = (soundfile.read(file, dtype="float32")[0] for file in sys.argv[2:])  # its own reader fails on PyAV 19
    texts = ("".join(part.text for part in model.transcribe(sound, vad_filter=True)[0]) for sound in sounds)
    print(json.dumps(list(texts)))


if __name__ == "__main__":
    main()

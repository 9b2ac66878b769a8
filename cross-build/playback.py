"""Plays sound into the real recorder one read at a time, and counts all that its threads do for each."""

import fcntl
import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from counter import PATIENCE_SECONDS, TARGET, Counts, Guest, guest

BLOCK_SECONDS = 0.256  # what the recorder reads from the card at a time
PIPE_BYTES = 1 << 20  # ALSA's file plug-in reads once for each block, so a whole block must fit

# The one change to the product: its stopwatch stands still, or the emulator's slowness would make it step down.
RECORD = "import time; time.perf_counter = float; from neckband.cli import main; main()"


@dataclass(frozen=True)
class Recorder:
    guest: Guest
    card: int

    def play(self, block: np.ndarray) -> Counts:
        """The counts since the start, once this block has gone all the way."""
        os.write(self.card, block.tobytes())
        return self.guest.counts_at_rest()


@contextmanager
def recorder(settings: Mapping[str, object], card_rate: int, reference: np.ndarray) -> Iterator[Recorder]:
    """On leaving, checks that the method asked for has stored `reference`: a count of anything else would mislead."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        config = {"device": "mic", "store": f"{folder}/store", "reserve_mb": 1, **settings}
        (folder / "config.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in config.items()))
        pcm = f'type file slave.pcm {{ type null }} file "/dev/null" infile "{folder}/card" format raw'
        (folder / "asound.conf").write_text(f"pcm.mic {{ type plug slave {{ pcm {{ {pcm} }} rate {card_rate} }} }}")
        environment = {
            "ALSA_CONFIG_PATH": f"{folder}/asound.conf",
            "NECKBAND_CONFIG": f"{folder}/config.toml",
            "NECKBAND_RUNTIME_DIR": f"{folder}/run",
        }
        os.mkfifo(folder / "card")
        command = ["-c", RECORD, "record"]
        with (
            (folder / "card").open("r+b", buffering=0) as card,
            (folder / "log").open("wb") as log,
            guest(command, environment, stderr=log, stdout=log) as running,
        ):
            fcntl.fcntl(card, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            try:
                yield Recorder(running, card.fileno())
                running.process.terminate()
                if running.process.wait(PATIENCE_SECONDS):
                    raise SystemExit("error: the recorder failed.")
                is_exact = settings.get("format") != "opus" and settings.get("rate") == card_rate
                check_store(folder, str(settings["method"]), reference, is_exact)
            except BaseException:
                print((folder / "log").read_text())
                raise


def check_store(folder: Path, method: str, reference: np.ndarray, is_exact: bool) -> None:
    neckband = [TARGET / "venv/bin/neckband"]
    subprocess.run([*neckband, "export", "--store", folder / "store", "-o", folder], check=True, capture_output=True)
    voice, ambient = (soundfile.read(folder / f"{track}.flac")[0] for track in ("self", "ambient"))
    stored, played = voice + ambient, reference / -np.iinfo(reference.dtype).min
    is_close = len(stored) > 0.98 * len(played) and np.corrcoef(stored, played[: len(stored)])[0, 1] > 0.9
    if not (np.array_equal(stored, played) if is_exact else is_close):
        raise SystemExit("error: the stored tracks do not sum to what was played.")
    used = {span["method"] for span in json.loads((folder / "metadata.json").read_text())["methods"]}
    if used != {method}:
        raise SystemExit(f"error: the recorder was to run {method}, but ran {', '.join(sorted(used))}.")

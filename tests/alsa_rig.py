"""Sound cards for tests, behind real ALSA. Each is the PCM "mic". "plugmic" is a live card as `plughw:` shows it."""

import atexit
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np


def encode(samples, sample_format):
    """Float (sample, slot) as the card's bytes."""
    bits = 16 if sample_format == "S16_LE" else 24
    scale = 2 ** (bits - 1)
    words = np.ascontiguousarray(np.clip(np.rint(samples.astype(float) * scale), -scale, scale - 1), "<i4")
    if sample_format == "S24_3LE":
        return words.reshape(-1, 1).view(np.uint8)[:, :3].tobytes()
    return {"S16_LE": words.astype("<i2"), "S24_LE": words & 0xFFFFFF, "S32_LE": words << 8}[sample_format].tobytes()


@functools.cache
def scratch():
    """A short path, as a socket needs, that goes when the tests end."""
    folder = Path(tempfile.mkdtemp(prefix="neckband-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def environment(folder, alsa_config):
    (folder / "asound.conf").write_text(alsa_config)
    return {
        "ALSA_CONFIG_PATH": str(folder / "asound.conf"),
        "NECKBAND_RUNTIME_DIR": tempfile.mkdtemp(dir=scratch()),
        "NECKBAND_CONFIG": str(folder / "config.toml"),
    }


def file_card(folder, samples, rate=16000, sample_format="S16_LE"):
    """ALSA's own file plug-in, which needs no compiler. It is not paced, and grants any format that is asked for."""
    (folder / "mic.raw").write_bytes(encode(samples, sample_format))
    pcm = f'type file slave.pcm {{ type null }} file "/dev/null" infile "{folder}/mic.raw" format raw'
    return environment(folder, f"pcm.mic {{ {pcm} }}")


@functools.cache
def plugin():
    library = scratch() / "testcard.so"
    source = Path(__file__).with_name("alsa_card.c")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-DPIC", "-Wl,-z,nodelete", source, "-lasound", "-o", library], check=True
    )
    return library


class LiveCard:
    """Behaves as hardware does (alsa_card.c). `speed` multiplies real time; at 0 the card waits for its reader."""

    def __init__(self, folder, samples, rate=16000, sample_format="S16_LE", **options):
        self._fault = folder / "fault"
        (folder / "mic.raw").write_bytes(encode(samples, sample_format))
        settings = {"audio": folder / "mic.raw", "fault": self._fault, "format": sample_format, "rate": rate}
        settings |= {"channels": samples.shape[1], "speed": 1, "period": 16384, "periods": 64, "claims": rate} | options
        pcm = " ".join(f'{key} "{value}"' for key, value in settings.items())
        devices = f"pcm.mic {{ type testcard {pcm} }}\npcm.plugmic {{ type plug slave.pcm mic }}"
        self.env = environment(folder, f'pcm_type.testcard.lib "{plugin()}"\n{devices}')

    def fail(self, error_number):
        """Opens and reads fail from now on: ENODEV for an unplugged card, EBUSY, EACCES."""
        self._fault.write_text(str(error_number))

    def mend(self):
        self._fault.unlink()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

"""Train the detector of other people's speech. To ship the result, copy it to neckband/dsp/measures/others.npz."""

import argparse
import hashlib
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from neckband.dsp import guided
from training.corpus import training_corpus
from training.others.examples import Sounds
from training.others.fitting import STEPS, fitted

SOUND_FONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")  # Debian's fluid-soundfont-gm
TALKERS, BACKGROUNDS, WEARERS = 800, 1100, 80
SEED = 0


def sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.others", description=__doc__)
    parser.add_argument("audio", type=Path, help="the folder that training/manifest.tsv describes")
    parser.add_argument("--out", type=Path, default=Path("build/others.npz"))
    parser.add_argument("--sound-font", type=Path, default=SOUND_FONT)
    args = parser.parse_args()
    if not args.sound_font.is_file():
        parser.error(f"there is no {args.sound_font}. Install fluid-soundfont-gm, or name a General MIDI sound font.")
    args.out.parent.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(SEED)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    rng, corpus = np.random.default_rng(SEED), training_corpus(args.audio)
    origin = {
        "recipe": "python -m training.others",
        "seed": SEED,
        "steps": STEPS,
        "manifest_sha256": corpus.fingerprint,
        "sound_font_sha256": sha256(args.sound_font),
        "engine_weights_sha256": sha256(Path(guided.__file__).with_name("weights.npz")),
        "versions": {name: version(name) for name in ("torch", "numpy", "scipy", "pyfluidsynth")},
    }
    sounds = Sounds(corpus, args.sound_font, (TALKERS, BACKGROUNDS, WEARERS), rng)
    print(f"rendered, {time.process_time():.0f} s of CPU", flush=True)
    detector = fitted(sounds, rng)
    args.out.write_bytes(detector.exported(origin | {"cpu_seconds": round(time.process_time())}).to_bytes())


if __name__ == "__main__":
    main()

"""Train both of the guided engine's models. Give the same command again to go on with a run that was stopped."""

import argparse
import ctypes
import sys
import time
from pathlib import Path

import torch

from neckband.separation.guided import WEIGHTS
from training.corpus import training_corpus
from training.run import Recipe, Run

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Otherwise each step's arrays go back to the kernel, and a sixth of the time is page faults."""
    if sys.platform == "linux":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 2**30)
        mallopt(M_MMAP_THRESHOLD, 2**25)


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("audio", type=Path, help="the folder that training/manifest.tsv describes")
    parser.add_argument("run", type=Path, help="a folder for the checkpoints, and for weights.npz")
    parser.add_argument("--install", action="store_true", help="at the end, replace the weights that the package has")
    for name, default in Recipe._field_defaults.items():
        kind = int if name == "seed" else count
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, default=default, help=f"default: {default}")
    return parser.parse_args()


def main() -> None:
    args, start = parse(), time.monotonic()
    torch.set_num_threads(1)  # the layers are too small to share out
    keep_freed_memory()
    recipe = Recipe(*(getattr(args, name) for name in Recipe._fields))
    run = Run(args.run, training_corpus(args.audio), recipe)
    while run.rounds_done < recipe.rounds:
        print(f"{run.next_round()}, {(time.monotonic() - start) / 60:.1f} min", flush=True)
    if args.install:
        WEIGHTS.write_bytes(run.model.to_bytes())


if __name__ == "__main__":
    main()

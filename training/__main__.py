"""Train both of the guided engine's models. Give the same command again to go on with a run that was stopped."""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from neckband.separation.guided import WEIGHTS
from training.corpus import training_corpus
from training.fitting import prepare_process
from training.run import Recipe, Run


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
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("the gain model learns from the second round on, so give --rounds 2 or more")
    return args


def main() -> None:
    args, start = parse(), time.monotonic()
    prepare_process()
    recipe = Recipe(*(getattr(args, name) for name in Recipe._fields))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), prepare_process) as second:
        run = Run(args.run, training_corpus(args.audio), recipe, second)
        while run.rounds_done < recipe.rounds:
            print(f"{run.next_round()}, {(time.monotonic() - start) / 60:.1f} min", flush=True)
        print(run.finish())
    if args.install:
        WEIGHTS.write_bytes(run.model.to_bytes())


if __name__ == "__main__":
    main()

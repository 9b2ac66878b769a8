"""Render the everyday and the standard scenes from only the audio that training leaves out.

They go to OUT/held-out-life and OUT/held-out-standard, for scenes.score_life and scenes.score.
"""

import argparse
from pathlib import Path

from scenes.life import write_lives
from scenes.render import write_scenes
from training.corpus import write_held_out


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.held_out", description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--audio", type=Path, required=True, help="the folder that training/manifest.tsv describes")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    write_held_out(args.audio, audio := args.out / "held-out-audio")
    for seed in args.seeds:
        write_lives(args.out / "held-out-life", audio, seed)
        write_scenes(args.out / "held-out-standard", audio, seed)


if __name__ == "__main__":
    main()

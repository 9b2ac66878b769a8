"""Measure, and rewrite the sections of docs/benchmarks.md.

Each section is a module with a `report(bench)`, listed in page.py. Its docstring gives the title and the method.
"""

import argparse
import importlib
import os
import shutil
import time
from pathlib import Path

from benchmarks.page import SECTIONS, rewrite

PROGRAMS = ("time", "strace", "cc")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--audio", type=Path, required=True, help="the folder of voices and noises (docs/training.md)")
    parser.add_argument("--cache", type=Path, default=Path("build/benchmarks"), help="where rendered scenes are kept")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        parser.error(f"cannot find {', '.join(missing)}. Run `scripts/install benchmarks time strace`.")
    if not any((args.audio / "wearers").glob("*.flac")):
        parser.error(f"{args.audio} holds no wearers/*.flac. docs/training.md describes the folder.")
    # One thread for us and the peers alike. This must precede the import of NumPy.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":  # these would hold the peers to older, slower kernels
        os.environ.pop(name, None)
    from benchmarks.bench import Bench

    args.cache.mkdir(parents=True, exist_ok=True)
    bench = Bench(args.audio, args.cache.resolve())
    # All are imported first, so that a missing package shows at once and not an hour in.
    modules = {name: importlib.import_module(f"benchmarks.{name}") for name in args.sections or SECTIONS}
    for name, module in modules.items():
        start = time.monotonic()
        title, _, method = (module.__doc__ or "").partition("\n")
        text = f"## {title.rstrip('.')}\n\n{method.strip()}\n\n{module.report(bench)}"
        print(f"{text}\n\n({name} took {time.monotonic() - start:.0f} s)\n", flush=True)
        rewrite({name: text})


main()

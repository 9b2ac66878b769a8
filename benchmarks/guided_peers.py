"""The peers on the standard scenes.

Seed 0, scored as the guided engine is. FastMNMF2, the best peer, sees the whole file (1024/256, 50 iterations,
3 sources of 8 bases), and its source strongest in the body channel is scored. The ILRMA peer is that of
"ILRMA's quality".
"""

from benchmarks import peers
from benchmarks.bench import Bench, read, table
from benchmarks.guided_quality import HEADER, means
from benchmarks.scoring import scored


def report(bench: Bench) -> str:
    methods = {
        "The reference microphone, untouched": lambda scene: read(scene)[:, 0],
        "pyroomacoustics ILRMA": lambda scene: peers.ilrma(scene, bench.cache),
        "pyroomacoustics FastMNMF2": lambda scene: peers.fastmnmf2(scene, bench.cache),
    }
    rows = ([name, *means([scored(scene, run(scene)) for scene in bench.scenes()])] for name, run in methods.items())
    return table(["", *HEADER], rows)

"""Quality beside the peers.

Means over eight scenes (seed 0) made only from speakers and noise files that training never heard, scored by
`scenes/score.py`. The peers see the whole file, with frames of 1024 and a hop of 256, and their source that is
strongest in the body channel is scored. ILRMA runs 100 iterations with 10 bases for each source, and FastMNMF2
runs 50 with 3 sources of 8 bases.
"""

import neckband
from benchmarks import peers
from benchmarks.bench import Bench, read, table
from benchmarks.guided_quality import HEADER, means
from benchmarks.peer_command import FRAME, HOP, ILRMA_BASES, ILRMA_ITERATIONS
from benchmarks.scoring import scored
from scenes.score import RATE

PEERS_SETTINGS = neckband.IlrmaOptions(frame=FRAME, hop=HOP, iterations=ILRMA_ITERATIONS, bases=ILRMA_BASES)


def report(bench: Bench) -> str:
    def ours(**settings):
        return lambda scene: neckband.separate(read(scene), RATE, **settings).self

    methods = {
        "The reference microphone, untouched": lambda scene: read(scene)[:, 0],
        "pyroomacoustics ILRMA": lambda scene: peers.voice("ilrma", scene, bench.cache),
        "pyroomacoustics FastMNMF2": lambda scene: peers.voice("fastmnmf2", scene, bench.cache),
        "`--method ilrma`, at the peer's settings": ours(method="ilrma", ilrma=PEERS_SETTINGS),
        "`--method ilrma`": ours(method="ilrma"),
        "**The default engine**, live": ours(live=True),
        "**The default engine**, on a file": ours(),
    }
    scenes = bench.held_out().scenes()
    rows = ([name, *means([scored(scene, run(scene)) for scene in scenes])] for name, run in methods.items())
    return table(["Held-out audio", *HEADER], rows)

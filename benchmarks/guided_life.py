"""The guided engine in everyday life.

`neckband separate --live` on the minute-long dialogues of `scenes/life.py`, seeds 0 to 2, scored by
`scenes/score_life.py`. An event is found when half of its energy lies in the turns, and its SDR is capped at 30 dB.
Where the sensor fails (off the skin, humming, hissing, or the band taken off beside a talker), only what follows
counts. Training heard most of the first column's audio, though never these scenes, and none of the second's.
"""

from benchmarks.bench import NECKBAND, Bench, table
from scenes import score_life

SEEDS = range(3)


def report(bench: Bench) -> str:
    command = f"{NECKBAND} separate {{mix}} -o {{out}} --body 5 --live"
    columns = [
        score_life.run([scene for seed in SEEDS for scene in audio.lives(seed)], command)
        for audio in (bench, bench.held_out())
    ]
    names = sorted((name for name in columns[0] if name.startswith("sensor")), key=lambda name: "failed" in name)
    rows = ([name[0].upper() + name[1:], *(f"{column[name]:.1f}" for column in columns)] for name in names)
    return table(["", "All audio", "Held-out audio"], rows)

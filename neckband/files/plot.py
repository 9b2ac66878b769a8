"""One picture of a separation: four spectrograms, with the wearer's turns marked."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.core.options import Layout
from neckband.core.tracks import Tracks
from neckband.dsp.stft import Analysis

try:
    from matplotlib.figure import Figure
except ImportError:
    raise NeckbandError('--plot needs matplotlib. Install it with `pip install ".[plot]"` in the checkout.') from None

FRAME_SECONDS = 0.032
MOST_COLUMNS = 2400
RANGE_DB, HEADROOM_DB = 60, 15  # the few loudest points saturate, or all else would be dark
TURN_COLOUR = "#2ee6a8"


class Spectrogram:
    """Grows in bounded memory: when it is full, neighbouring columns are averaged."""

    def __init__(self, rate: int) -> None:
        frame = 1 << round(math.log2(rate * FRAME_SECONDS))
        self._hop, self._analysis = frame // 2, Analysis(1, frame, frame // 2)
        self._waiting = np.zeros(0, np.float32)
        self._power = np.zeros((MOST_COLUMNS, frame // 2 + 1), np.float32)
        self._frames, self._frames_a_column = 0, 1
        self.length = 0

    def add(self, samples: Floats) -> None:
        self.length += len(samples)
        joined = np.concatenate([self._waiting, samples])
        ready, self._waiting = np.split(joined, [len(joined) // self._hop * self._hop])
        for power in np.abs(self._analysis(ready[None])[0]) ** 2 if len(ready) else ():
            if self._frames == MOST_COLUMNS * self._frames_a_column:
                halved = self._power[::2] + self._power[1::2]
                self._power = np.concatenate([halved, np.zeros_like(halved)])
                self._frames_a_column *= 2
            self._power[self._frames // self._frames_a_column] += power
            self._frames += 1

    def decibels(self) -> Floats:
        """(bin, column)"""
        columns = self._power[: math.ceil(self._frames / self._frames_a_column)]
        return np.asarray(10 * np.log10(columns.T / self._frames_a_column + 1e-20))


class Plot:
    """Gathers the panels as the sound streams past, and draws them at the end."""

    def __init__(self, rate: int, layout: Layout) -> None:
        self._rate = rate
        self._inputs = {"input": layout.air[0]} | ({} if layout.body is None else {"body": layout.body})
        self._panels = {name: Spectrogram(rate) for name in (*self._inputs, "self", "ambient")}

    def watch(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        for block in blocks:
            for name, channel in self._inputs.items():
                self._panels[name].add(block[:, channel])
            yield block

    def add(self, tracks: Tracks) -> None:
        self._panels["self"].add(tracks.self)
        self._panels["ambient"].add(tracks.ambient)

    def save(self, path: Path, turns: Sequence[tuple[int, int]]) -> None:
        figure = Figure(figsize=(11, 0.7 + 1.5 * len(self._panels)), layout="constrained")
        levels = {name: panel.decibels() for name, panel in self._panels.items()}
        seconds, top_khz = self._panels["input"].length / self._rate, self._rate / 2000
        bars = [(start / self._rate, (stop - start) / self._rate) for start, stop in turns]
        for axes, name in zip(figure.subplots(len(levels), sharex=True), levels, strict=True):
            # The tracks share the input's scale; the body sensor's gain is its own.
            loudest = max(-100.0, float(levels["body" if name == "body" else "input"].max()) - HEADROOM_DB)
            limits = {"vmin": loudest - RANGE_DB, "vmax": loudest, "extent": (0, seconds, 0, top_khz)}
            axes.imshow(levels[name], origin="lower", aspect="auto", cmap="magma", **limits)
            marks = axes.broken_barh(bars, (0.94 * top_khz, 0.06 * top_khz), color=TURN_COLOUR)
            axes.set(ylabel=f"{name} (kHz)", xlim=(0, seconds), ylim=(0, top_khz))
        axes.set_xlabel("seconds")
        figure.axes[0].legend([marks], ["the wearer's turns"], loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
        figure.savefig(path, dpi=110)

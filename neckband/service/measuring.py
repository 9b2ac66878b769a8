"""Measures the tracks on their way from separation to the store."""

from collections import deque
from typing import Generic, TypeVar

from neckband.core.arrays import Flags, Floats
from neckband.dsp.measures import Frames, Measurer
from neckband.storage.write.measure_log import Frame, MeasuredBlock, frame_list

Block = TypeVar("Block")


class Measuring(Generic[Block]):
    """Holds each block back until its measures are known, so that both reach the same segment."""

    def __init__(self, rate: int) -> None:
        self._measurer = Measurer(rate)
        self._held: deque[tuple[Block, Flags, bool]] = deque()
        self._frames: list[Frame] = []
        self._first = 0  # where those frames begin, in samples from the first one held; never positive

    def process(
        self, block: Block, own: Floats, ambient: Floats, speaking: Flags, knows_wearer: bool
    ) -> list[tuple[Block, MeasuredBlock]]:
        self._held.append((block, speaking, knows_wearer))
        return self._release(self._measurer.process(own, ambient, speaking, knows_wearer))

    def flush(self) -> list[tuple[Block, MeasuredBlock]]:
        """Gives all that is held. More may follow, as after a gap."""
        if not self._held:  # as at each moment of a long pause
            return []
        ready = self._release(self._measurer.flush())
        self._frames, self._first = [], 0
        return ready

    def _release(self, new: Frames) -> list[tuple[Block, MeasuredBlock]]:
        frames, hop, ready = self._frames + frame_list(new), self._measurer.hop, []
        while self._held and len(self._held[0][1]) <= self._first + len(frames) * hop:
            block, speaking, knows_wearer = self._held.popleft()
            ready.append((block, MeasuredBlock(frames, hop, self._first, speaking, knows_wearer)))
            self._first -= len(speaking)
        passed = -self._first // hop
        self._frames = frames[passed:]
        self._first += passed * hop
        return ready

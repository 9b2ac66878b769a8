"""What the wearer sounds like over many turns, and what else comes through the beam between them.

A partner straight ahead has nearly the mouth's steering vector, and the beam's own memory is a few seconds long. Two
lasting voiceprints tell them apart by the small difference in direction, by spectrum and by pitch. The wearer's own
learns only while the body sensor is a witness, so a false turn cannot teach it another voice.
"""

import numpy as np

from neckband.core.arrays import Floats
from neckband.dsp import _guided
from neckband.dsp.guided.activity import Verdict

MEMORY_BLOCKS = 160  # 20 s of the blocks that each learns from
OWN, RIVAL = 0, 1


class Voiceprints:
    """Two fading sums of what the cues' kernel measures in a block. `cext/guided.h` names the rows."""

    def __init__(self, channels: int) -> None:
        self.sums = np.zeros((2, _guided.LOUD_STEERING + 2 * (channels - 1), _guided.PRINT_ROW), np.float32)

    def learn(self, heard: Floats, verdict: Verdict) -> None:
        """`heard` is what was measured in the block that the verdict is on."""
        turn_frames = np.count_nonzero(verdict.in_turn)
        if turn_frames == 0:
            self._add(RIVAL, heard, 1)
        elif turn_frames == len(verdict.in_turn):
            self._add(OWN, heard, float(verdict.sensor[-1, 0]) ** 4)  # the power shuts out a doubtful witness

    def _add(self, which: int, heard: Floats, weight: float) -> None:
        sums = self.sums[which]
        sums *= 1 - weight / MEMORY_BLOCKS
        sums += heard if weight == 1 else weight * heard

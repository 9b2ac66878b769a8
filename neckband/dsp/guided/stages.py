"""The stages joined up, from spectra to the voice. Training runs this too, with its own models in their places."""

from collections import deque
from typing import NamedTuple

from neckband.core.arrays import Flags, Floats, Spectra
from neckband.dsp.guided import BLOCK
from neckband.dsp.guided.activity import Activity, Verdict
from neckband.dsp.guided.beam import Beam
from neckband.dsp.guided.cues import Cues
from neckband.dsp.guided.gain import Gain
from neckband.dsp.guided.model import Shape
from neckband.dsp.guided.voiceprints import OWN, RIVAL, Voiceprints
from neckband.dsp.stft import DC_BINS


class Judged(NamedTuple):
    """What the stages made of an earlier block."""

    spectra: Spectra  # that block, which came the activity model's lookahead ago
    verdict: Verdict  # on it
    voice: Spectra | None  # the gain model's lookahead earlier still; None outside turns
    in_turn: Flags  # for the voice's frames


class Stages:
    """Cues, activity, beam and gain."""

    def __init__(self, channels: int, shape: Shape, activity: Activity, gain: Gain) -> None:
        self._cues, self._activity, self._beam = Cues(channels), activity, Beam(channels, shape, gain)
        self._prints = Voiceprints(channels)
        self._unjudged: deque[tuple[Spectra, Floats]] = deque()
        self._lookahead = shape.activity_lookahead

    def __call__(self, spectra: Spectra) -> Judged | None:
        """Takes over a block of (channel, frame, bin). None until the lookahead is full."""
        spectra[..., :DC_BINS] = 0
        cues, heard = self._cues(spectra, self._beam, self._prints.sums)
        verdict = self._activity(cues)
        self._unjudged.append((spectra, heard))
        if len(self._unjudged) * BLOCK <= self._lookahead:
            return None
        spectra, heard = self._unjudged.popleft()
        self._prints.learn(heard, verdict)
        return Judged(spectra, verdict, *self._beam(spectra, verdict.speech, verdict.in_turn))

    def adaptation(self) -> dict[str, Floats]:
        """What has been learned of the wearer and the room: the arrays themselves, to read or to write."""
        return {
            "leak": self._cues.leak.sums,
            "mouth": self._cues.mouth,
            "background": self._beam.background.sums,
            "wearer": self._beam.wearer,
            "own_voiceprint": self._prints.sums[OWN],
            "rival_voiceprint": self._prints.sums[RIVAL],
        }

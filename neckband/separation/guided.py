"""The default method: the body sensor and the air tell when the wearer speaks, and that steers everything else."""

import io
import logging
from functools import cache
from pathlib import Path

import numpy as np

from neckband.core.arrays import Flags, Floats, Spectra
from neckband.core.tracks import Health
from neckband.dsp import guided
from neckband.dsp._guided import BINS
from neckband.dsp.guided import BLOCK
from neckband.dsp.guided.activity import AIR_ALONE, WITH_SENSOR, LearnedActivity
from neckband.dsp.guided.gain import LearnedGain
from neckband.dsp.guided.model import Model
from neckband.dsp.guided.stages import Stages
from neckband.dsp.guided.treble import Treble
from neckband.dsp.stft import Analysis, Synthesis, fast_fft_size
from neckband.separation.engine import Estimate
from neckband.separation.sensor import SensorWatch

log = logging.getLogger(__name__)

HOPS_PER_SECOND = 62.5
OVERLAP = 4
STATE_VERSION = 2
WEIGHTS = Path(guided.__file__).with_name("weights.npz")


@cache
def shipped_model() -> Model:
    return Model.from_bytes(WEIGHTS.read_bytes())


def hop_for(rate: int) -> int:
    """About 16 ms at any rate, so that a bin means the same pitch."""
    return fast_fft_size(rate / HOPS_PER_SECOND, round_down=True)


class Guided:
    """The guided engine. `body` is what is known of the body sensor so far, or None if the input has none."""

    def __init__(self, rate: int, air_count: int, body: Health | None = "ok", model: Model | None = None) -> None:
        model = model or shipped_model()
        shape = model.shape
        self._hop = hop = hop_for(rate)
        self._bins = OVERLAP * hop // 2 + 1
        self._block_shape = air_count + 1, BLOCK, max(self._bins, BINS)
        self.block = BLOCK * hop
        self.lag = (shape.activity_lookahead + shape.gain_lookahead + OVERLAP - 1) * hop
        self._analysis = Analysis(air_count + (body is not None), OVERLAP * hop, hop, from_offset=True)
        self._synthesis = Synthesis(1, OVERLAP * hop, hop)
        self._activity = LearnedActivity(model, AIR_ALONE)
        self._stages = Stages(air_count + 1, shape, self._activity, LearnedGain(model))
        self._watch = SensorWatch(shape.sensor_states, body) if body else None
        self.body_gives_signal = True
        self._treble = Treble(self._bins, shape.gain_lookahead) if self._bins > BINS + 1 else None
        self._recent_turn: Flags = np.zeros(OVERLAP - 1, bool)
        self._silence = np.zeros(self.block, np.float32), np.zeros(self.block, bool)

    def step(self, samples: Floats) -> Estimate:
        trusted = self.body_gives_signal and self._watch and self._watch.health == "ok"
        self._activity.caution = WITH_SENSOR if trusted else AIR_ALONE
        judged = self._stages(self._spectra(samples))
        if judged is None:
            return Estimate(*self._silence)
        if self._watch:
            self._watch.hear(judged.verdict)
        body = self._watch.health if self._watch else None
        treble = self._treble(judged.spectra[0], judged.voice) if self._treble else None

        # A hop of output lies in a turn if any of the frames that overlap it does.
        frames = np.concatenate([self._recent_turn, judged.in_turn])
        self._recent_turn = frames[BLOCK:]
        if not np.count_nonzero(frames):
            return Estimate(*self._silence, body)
        whole = np.zeros((1, *self._block_shape[1:]), np.complex64)
        if judged.voice is not None:
            whole[0, :, :BINS] = judged.voice
        if treble is not None:
            whole[0, :, BINS:] = treble
        hops = np.convolve(frames, np.ones(OVERLAP, bool), "valid")
        return Estimate(self._synthesis(whole[..., : self._bins])[0], hops.repeat(self._hop), body)

    def _spectra(self, samples: Floats) -> Spectra:
        """With zeros for a missing body sensor, and for the bins that a low rate lacks."""
        spectra = self._analysis(samples)
        if self._watch and samples[-1, 0] == samples[-1, -1] and not np.ptp(samples[-1]):
            spectra[-1] = 0  # a stuck sensor's rounding errors would pass for a signal
        if spectra.shape == self._block_shape:
            return spectra
        padded = np.zeros(self._block_shape, np.complex64)
        padded[: len(spectra), :, : self._bins] = spectra
        return padded

    def _lasting(self) -> dict[str, Floats]:
        """The rival's voiceprint describes bystanders, so `save` leaves it out."""
        return {name: array for name, array in self._stages.adaptation().items() if name != "rival_voiceprint"}

    def save(self) -> bytes:
        """What the engine has learned of the wearer and the room. It holds no audio."""
        state = io.BytesIO()
        np.savez(state, setting=[STATE_VERSION, self._hop], **self._lasting())  # type: ignore[arg-type]
        return state.getvalue()

    def restore(self, state: bytes) -> None:
        arrays = self._lasting()
        try:
            saved = dict(np.load(io.BytesIO(state)))  # the archive's checksums catch damage
            if list(saved["setting"]) != [STATE_VERSION, self._hop] or any(
                saved[name].shape != array.shape for name, array in arrays.items()
            ):
                raise ValueError("it is for another rate, other microphones or another version")
            if not all(np.isfinite(saved[name]).all() for name in arrays):
                raise ValueError("it is not finite")
        except Exception as error:  # damage shows as any of a dozen errors, and no state is worth stopping for
            log.warning("discarded the saved adaptation and started cold: %s", error)
            return
        for name, array in arrays.items():
            array[...] = saved[name]

"""The wearer's voice from all the microphones: a demixing matrix, and a gain model whose output steers it in turn.

With the background R = L Lᴴ and the wearer's steering vector a, whitening gives z = L⁻¹ x and u = L⁻¹ a. The demixing
matrix is L⁻¹ followed by a rotation onto u, and its outputs are:
- the beam, a₀ uᴴz / uᴴu over the air channels, which is the least ambient sound that leaves the voice undistorted;
- the air outputs across u, which hold no voice, and so tell how loud the ambient sound is just now;
- the body residual, which is turned and scaled to match the beam.
The agile beam is the same with a short memory for a, and with R loaded so that a wrong a costs little.
"""

import numpy as np

from neckband.core.arrays import Flags, Floats, Spectra
from neckband.dsp import _guided
from neckband.dsp._guided import BINS
from neckband.dsp.guided import BLOCK
from neckband.dsp.guided.background import Background
from neckband.dsp.guided.delay import Delay
from neckband.dsp.guided.gain import Gain
from neckband.dsp.guided.model import Shape

BACKGROUND_FRAMES = 200  # longer scores no higher, and follows a change of room more slowly
ABSENT = np.ones((BLOCK, BINS), np.float32)


class Beam:
    """Makes the voice within turns, and learns the wearer's steering vector and the background from it."""

    def __init__(self, channels: int, shape: Shape, gain: Gain) -> None:
        self.background = Background(channels, BINS)
        self.wearer = np.zeros((_guided.CORRELATIONS + 4 * channels, BINS + 2 * _guided.MARGIN), np.float32)
        self._gain, self._widths = gain, shape.widths[:: _guided.TILE].copy()
        self.running = False
        self._earlier = np.zeros((len(_guided.CANDIDATES), BINS), np.complex64)  # the frame before a block
        self._late_spectra: Delay[Spectra] = Delay(shape.gain_lookahead, axis=1)
        self._late_candidates: Delay[Spectra] = Delay(shape.gain_lookahead, axis=1)
        self._late_residual: Delay[Floats] = Delay(shape.gain_lookahead)
        self._late_turn: Delay[Flags] = Delay(shape.gain_lookahead)

    def __call__(self, spectra: Spectra, activity: Floats, in_turn: Flags) -> tuple[Spectra | None, Flags]:
        """For the frames a lookahead before these: the voice (None outside turns) and `in_turn`."""
        # One bin to spare: rows that lay a power of two apart would evict one another from the cache.
        late_spectra, late_turn = self._late_spectra(spectra[..., : BINS + 1]), self._late_turn(in_turn)
        spoken = int(np.count_nonzero(late_turn))
        was_running, self.running = self.running, bool(spoken or np.count_nonzero(in_turn))
        if not self.running:
            self.background.add(late_spectra, ABSENT, BACKGROUND_FRAMES)
            return None, late_turn
        if not was_running:
            self._gain.forget()
            self._earlier[:] = 0

        candidates = np.empty((len(_guided.CANDIDATES), BLOCK, BINS), np.complex64)
        block_rows = np.empty((_guided.BLOCK_ROWS, BINS), np.float32)
        frame_rows = np.empty((_guided.FRAME_ROWS, BLOCK, BINS), np.float32)
        _guided.steer(spectra, self.background.sums, self.wearer, candidates, block_rows, frame_rows)
        measured = candidates, block_rows, frame_rows, self._earlier
        _guided.describe(self._widths, *measured, self.wearer, activity, self._gain.features)
        self._earlier[:] = candidates[:, -1]
        candidates, residual = (
            self._late_candidates(candidates),
            self._late_residual(frame_rows[_guided.RESIDUAL_POWER]),
        )
        voice = self._gain(candidates)
        if spoken < BLOCK:
            voice[~late_turn] = 0

        # With v the voice and y the beam: a = Σ x v* min(|v / y|, 1), and absence = σ² / (σ² + 32 |v|²).
        absence = np.empty_like(ABSENT)
        beam, beam_noise = candidates[0], block_rows[_guided.BEAM_NOISE]
        _guided.learn(late_spectra, beam, residual, beam_noise, voice, spoken, self.wearer, absence)
        self.background.add(late_spectra, absence, BACKGROUND_FRAMES)
        return voice, late_turn

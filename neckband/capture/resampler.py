"""From a card's own rate to the tracks' rate, by libsoxr. ALSA's own converter lets aliases through."""

from collections.abc import Sequence

import numpy as np

from neckband.capture.cards import Unsupported
from neckband.capture.slots import is_constant
from neckband.core.arrays import Floats

QUALITY = "MQ"  # about 100 dB against aliases


class Resampler:
    """Filters the slots that hold microphones. The others, which only the meters show, keep every nth sample.

    A microphone that gives a constant is not filtered either: the filter's ripple would hide that it is stuck.
    """

    def __init__(self, card_rate: int, rate: int, slots: int, microphones: Sequence[int]) -> None:
        try:
            import soxr
        except ImportError:  # it has no wheel for 32-bit ARM
            raise Unsupported(
                f"the sound card gives {card_rate} Hz, and {rate} Hz tracks need the soxr package.\n"
                "Run `sudo apt install python3-soxr` or `pip install soxr`, or set `rate` to the card's."
            ) from None
        self._card_rate, self._rate = card_rate, rate
        # A stream for each: libsoxr takes a third longer over interleaved channels.
        self._streams = {slot: soxr.ResampleStream(card_rate, rate, 1, quality=QUALITY) for slot in microphones}
        self._held: Floats = np.empty((0, slots), np.float32)  # the input whose output is still to come
        self._phase = 0  # of the next output after the first held sample, in 1 / (card_rate × rate) s

    @property
    def held_seconds(self) -> float:
        return len(self._held) / self._card_rate

    def process(self, samples: Floats, last: bool = False) -> Floats:
        """Both are (sample, slot). With `last` it gives all that it holds, and the next call begins afresh.

        The filter may take a peak a little past full scale.
        """
        held = np.concatenate([self._held, samples])
        if not len(held):
            return held
        filtered = {
            slot: stream.resample_chunk(samples[:, slot].copy(), last) for slot, stream in self._streams.items()
        }
        count = len(next(iter(filtered.values())))
        result = np.empty((held.shape[1], count), np.float32)  # rows are quicker to fill, and to read later
        for slot, row in enumerate(result):
            is_filtered = slot in filtered and not is_constant(held[:, slot])
            row[:] = filtered[slot] if is_filtered else self._picked(held[:, slot], count)
        used, self._phase = divmod(self._phase + self._card_rate * count, self._rate)
        self._held = held[used:]
        if last:
            self._held, self._phase = held[:0], 0
            for stream in self._streams.values():
                stream.clear()
        return result.T

    def _picked(self, slot: Floats, count: int) -> Floats:
        step, rest = divmod(self._card_rate, self._rate)
        if not rest:
            return slot[: count * step : step]
        return slot.take((self._phase + self._card_rate * np.arange(count)) // self._rate, mode="clip")

"""Other people's speech as stretches of a stream, for `others.txt`."""

from neckband.core.methods import ABILITIES
from neckband.core.tracks import Tracks
from neckband.dsp.measures.measurer import Measurer
from neckband.turns import Turns


class OtherSpeech:
    """Collects other people's speech over a stream. It looks only where the method can tell the wearer from others."""

    def __init__(self, rate: int) -> None:
        self._measurer, self._turns = Measurer(rate), Turns()
        self._found: list[tuple[int, int]] = []  # in frames
        self._length, self._looked = 0, False

    def add(self, tracks: Tracks) -> None:
        for start, stop, status in tracks.spans:
            part = slice(start - tracks.spans[0].start, stop - tracks.spans[0].start)
            follows = ABILITIES[status.rung].knows_wearer
            frames = self._measurer.process(tracks.self[part], tracks.ambient[part], tracks.speaking[part], follows)
            self._found += self._turns.add(frames.others)
            self._length, self._looked = stop, self._looked or follows

    def finish(self) -> list[tuple[int, int]] | None:
        """Starts and stops in samples. None if the wearer was never followed: then nothing is known."""
        found = self._found + self._turns.add(self._measurer.flush().others) + self._turns.finish()
        hop = self._measurer.hop
        return [(start * hop, min(stop * hop, self._length)) for start, stop in found] if self._looked else None

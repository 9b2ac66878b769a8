"""What the tests of the streaming interface share."""

import numpy as np

from neckband.core.options import Layout
from neckband.core.tracks import Tracks

RATE = 16000
NECKBAND = Layout.of(6)


def run(separator, samples, cuts=()):
    return Tracks.join([*map(separator.process, np.split(samples, cuts)), separator.flush()])


def random_cuts(length, seed):
    """Runs of empty, tiny and long blocks."""
    rng = np.random.default_rng(seed)
    return np.minimum(np.cumsum(rng.choice([0, 1, 16, 333, 4000, 9001], 40)), length)


def assert_same(first, second):
    assert first.spans == second.spans
    for ours, theirs in zip(first[:3], second[:3], strict=True):
        assert np.array_equal(ours, theirs)


def assert_nothing_lost(tracks, samples):
    """The spans cover every sample once, and in each the tracks sum to the reference that it names."""
    assert [span.start for span in tracks.spans] == [0] + [span.stop for span in tracks.spans[:-1]]
    assert tracks.spans[-1].stop == len(samples) == len(tracks.self) == len(tracks.speaking)
    for start, stop, status in tracks.spans:
        assert np.array_equal((tracks.self + tracks.ambient)[start:stop], samples[start:stop, status.reference])


def sdr(truth, estimate):
    return 10 * np.log10(np.sum(truth**2) / np.sum((truth - estimate) ** 2))


def on_16_bits(samples):
    return (np.rint(samples * 32768).clip(-32768, 32767) / 32768).astype(np.float32)


SENSOR_FAULTS = ("off-skin", "hum", "rumble", "hiss", "swapped")


def with_sensor_fault(mix, fault, start, stop=None):
    """A neckband's six channels, in which for a while the body sensor gives something other than the wearer."""
    mix, rng = mix.copy(), np.random.default_rng(0)
    part = mix[start:stop]
    hiss, seconds = rng.normal(0, 1e-3, len(part)), np.arange(len(part)) / RATE
    if fault == "swapped":
        part[:, [2, 5]] = part[:, [5, 2]]
        return mix
    part[:, 5] = (
        hiss
        + {
            "off-skin": np.convolve(part[:, 3], np.hanning(9) / 12, "same"),
            "hum": sum(0.03 / n * np.sin(2 * np.pi * 60 * n * seconds) for n in (1, 3, 5)),
            "rumble": np.convolve(rng.normal(0, 0.004, len(part)), np.hanning(200), "same"),
            "hiss": 0,
        }[fault]
    )
    return mix

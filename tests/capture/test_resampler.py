import numpy as np
import pytest

from neckband.capture.resampler import Resampler

soxr = pytest.importorskip("soxr")


@pytest.mark.parametrize("seed", range(6))
def test_any_cutting_into_blocks_gives_the_same_samples_with_every_slot_in_step(seed):
    random = np.random.default_rng(seed)
    card_rate, rate = [(48000, 16000), (44100, 16000), (44100, 24000)][seed % 3]
    ramp = np.linspace(-0.5, 0.5, card_rate, dtype=np.float32)
    samples = np.stack([random.uniform(-0.3, 0.3, card_rate).astype(np.float32), ramp], axis=1)
    resampler = Resampler(card_rate, rate, 2, [0])
    for _ in range(2):  # the second time is as after an overrun
        *blocks, last = np.split(samples, np.sort(random.integers(0, card_rate, 20)))
        result = np.concatenate([*map(resampler.process, blocks), resampler.process(last, last=True)])
        np.testing.assert_allclose(result[:, 0], soxr.resample(samples[:, 0], card_rate, rate, "MQ"), atol=1e-6)
        assert np.array_equal(result[:, 1], ramp[np.arange(rate) * card_rate // rate])
        assert resampler.held_seconds == 0

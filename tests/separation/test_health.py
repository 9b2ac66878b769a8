import numpy as np
import pytest

from neckband.core.options import Layout
from neckband.separation.health import HealthMonitor
from tests.separation.streams import NECKBAND, RATE, on_16_bits


def watch(samples, layout=NECKBAND):
    """What is wrong after each quarter of a second."""
    monitor, seen = HealthMonitor(RATE, layout), []
    for end in range(monitor.window, len(samples) + 1, monitor.window):
        monitor.observe(samples[end - monitor.window : end].T[list(layout.channels)].astype(np.float32, order="C"))
        seen.append({channel: health for channel, health in monitor.health.items() if health != "ok"})
    return seen


def hiss(shape, level, seed=0):
    return np.random.default_rng(seed).normal(0, level, shape)


FAULTS = [
    ("dead", 2, lambda x: 0),
    ("dead", 5, lambda x: 0),
    ("stuck", 0, lambda x: -256 / 32768),
    ("stuck", 5, lambda x: -1),
    ("noise", 0, lambda x: hiss(len(x), 0.1)),
    ("noise", 3, lambda x: on_16_bits(hiss(len(x), 3e-5))),
    ("noise", 4, lambda x: 0.05 * np.sin(2 * np.pi * 50 / RATE * np.arange(len(x)))),
    ("noise", 5, lambda x: hiss(len(x), 0.1)),
    ("clipping", 1, lambda x: on_16_bits(300 * x)),
]


@pytest.mark.parametrize(("health", "channel", "fault"), FAULTS)
def test_a_fault_present_from_the_start_is_found_at_the_first_look(scene, health, channel, fault):
    samples = scene.mix[: 3 * RATE].copy()
    samples[:, channel] = fault(samples[:, channel])
    assert watch(samples) == [{channel: health}] * 12


@pytest.mark.parametrize(("health", "channel", "fault"), FAULTS)
def test_a_later_fault_is_found_and_the_channel_taken_back_when_it_recovers(scene, health, channel, fault):
    samples = np.resize(scene.mix, (8 * RATE, 6))
    samples[RATE : 5 * RATE, channel] = fault(samples[RATE : 5 * RATE, channel])
    seen = watch(samples)
    assert not any(seen[:4]) and seen[15:20] == [{channel: health}] * 5 and not seen[-1]


def test_healthy_sound_silence_and_their_joins_are_no_fault(scene):
    silence = np.zeros((3 * RATE - 2, 6))
    late_body = np.concatenate([silence, scene.mix, silence, scene.mix])
    late_body[:, 5] = np.roll(late_body[:, 5], 5)
    assert not any(watch(late_body))


def test_a_quiet_room_is_no_fault_even_if_some_channels_read_zero():
    samples = on_16_bits(hiss((6 * RATE, 6), 1e-4) * [1, 1, 0, 1, 1, 0])
    assert not any(watch(samples))


@pytest.mark.parametrize("level", [1e-5, 1e-4, 3e-3])
def test_a_body_sensor_that_only_hisses_in_a_loud_room_has_a_silent_wearer(scene, level):
    samples = scene.mix.copy()
    samples[:, 5] = on_16_bits(hiss(len(samples), level))
    assert not any(watch(samples))


def test_a_body_sensor_whose_hiss_is_below_the_last_bit_is_not_taken_for_dead_after_a_turn(scene):
    samples = scene.mix[: 8 * RATE].copy()
    samples[:, 5] = on_16_bits(samples[:, 5] * np.exp(-np.arange(len(samples)) / 2000))
    assert not samples[2 * RATE :, 5].any()
    assert not any(watch(samples))


def test_hiss_that_reaches_the_microphones_at_different_times_is_sound():
    source = hiss(3 * RATE, 0.1)
    samples = np.stack([np.roll(source, delay) for delay in (0, 4, 4, 9, 12, 2)], axis=1)
    assert not any(watch(samples))


def test_a_lone_microphone_is_never_blamed(scene):
    assert not any(watch(np.concatenate([scene.mix[:RATE], np.zeros((4 * RATE, 6))]), Layout.of(1)))

"""New scenes from a rendered one, at a fraction of its cost. The activity model needs more scenes than the gain."""

import numpy as np

from neckband.dsp.guided import BLOCK
from scenes.render import speaking_rms
from training.dialogue import Event
from training.examples import HOP
from training.faults import SENSOR_STATES, Fault, with_fault
from training.mixtures import Mixture
from training.signals import Rng, draw

FAULTS = {"sound": 0.22, "dead": 0.24, "off_skin": 0.17, "hum": 0.09, "rumble": 0.06, "hiss": 0.12, "swapped": 0.1}
FEWER_SHARE = 0.25  # of the variants, which lose some air microphones
LEAST_AIR_IN_FAULT = 3


def begun_later(scene: Mixture, rng: Rng) -> Mixture:
    """The scene rotated in time, so the engine starts cold at another moment. One with a fault stays as it is."""
    shift = 0 if scene.sensor.any() else int(rng.integers(len(scene.own) // (BLOCK * HOP))) * BLOCK * HOP
    length = len(scene.own)
    events = [Event((start - shift) % length, (stop - shift) % length, kind) for start, stop, kind in scene.events]
    rolled = {name: np.roll(getattr(scene, name), -shift, axis=-1) for name in ("samples", "own", "dry", "untouched")}
    return scene._replace(events=events, **rolled)


def with_fewer_microphones(scene: Mixture, rng: Rng) -> Mixture:
    air = len(scene.samples) - 1
    if air == 1 or scene.swapped_with >= 0:
        return scene
    least = min(air - 1, LEAST_AIR_IN_FAULT - 1) if scene.sensor.any() else 0
    others = np.sort(rng.permutation(air - 1)[: rng.integers(least, max(air - 1, least + 1))]) + 1
    return scene._replace(samples=scene.samples[[0, *others, air]])


def with_failing_sensor(scene: Mixture, rng: Rng) -> Mixture:
    *air, body = scene.samples
    fault = Fault.random(draw(FAULTS, rng), len(body), rng)
    if fault.name == "sound" or len(air) < LEAST_AIR_IN_FAULT or scene.sensor.any() or not scene.own.any():
        return scene
    failed, sensor = slice(fault.start, fault.stop), scene.sensor.copy()
    sensor[failed] = SENSOR_STATES.index(fault.state)
    if fault.name == "swapped":
        other, samples = int(rng.integers(len(air))), scene.samples.copy()
        samples[[other, -1], failed] = samples[[-1, other], failed]
        return scene._replace(samples=samples, sensor=sensor, swapped_with=other)
    level, heard = speaking_rms(body), np.array(air) / speaking_rms(scene.own)
    body = with_fault(body / level, scene.untouched / level, fault, heard, rng) * level
    return scene._replace(samples=np.array([*air, body], np.float32), sensor=sensor)


def variant(scene: Mixture, rng: Rng) -> Mixture:
    scene = begun_later(scene, rng)
    return with_failing_sensor(with_fewer_microphones(scene, rng) if rng.random() < FEWER_SHARE else scene, rng)

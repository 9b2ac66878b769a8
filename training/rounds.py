"""One round's new examples: scenes and their variants, as the engine saw them with the latest weights."""

from collections.abc import Iterator

from neckband.dsp.guided.model import Model
from training.corpus import Corpus
from training.examples import ActivityExample, Adaptation, GainExample, gain_example, watched
from training.mixtures import ANYWHERE, FACE_TO_FACE, LENGTH, LISTENING, OPENING, mixture
from training.signals import Rng, draw
from training.variants import LEAST_AIR_IN_FAULT, begun_later, variant

OPENINGS_EVERY, FACE_TO_FACE_EVERY = 8, 4  # scenes
FACE_TO_FACE_GAIN_SHARE = 0.4  # of those scenes, which the gain model learns from too. They are easy for it
STALE_SHARE = 0.12  # of the scenes, which start with what was learned of another wearer in another room
VARIANTS = 2  # of each scene whose sensor could fail; the others have one
WARM_SHARE = 0.6  # of the variants with all the microphones, which start with what their scene taught
VARIANT_GAIN_SHARE = 0.14
LISTENING_FAULTS = {"sound": 0.6, "dead": 0.4}


def new_examples(
    corpus: Corpus, model: Model, scenes: int, rng: Rng
) -> Iterator[tuple[ActivityExample, GainExample | None]]:
    stale: dict[int, Adaptation] = {}  # by the number of channels
    for number in range(1, scenes + 1):
        setting = FACE_TO_FACE if number % FACE_TO_FACE_EVERY == 2 else ANYWHERE
        scene = mixture(corpus, rng, LENGTH if number % OPENINGS_EVERY else OPENING, setting=setting)
        channels = len(scene.samples)
        first = watched(scene, model, stale.get(channels, {}) if rng.random() < STALE_SHARE else {}, rng)
        stale[channels] = first.learned
        for_gain = first.gain.seen and (setting is ANYWHERE or rng.random() < FACE_TO_FACE_GAIN_SHARE)
        yield first.activity, gain_example(first.gain) if for_gain else None
        for _ in range(VARIANTS if channels > LEAST_AIR_IN_FAULT and not scene.sensor.any() else 1):
            varied = variant(scene, rng)
            alike = len(varied.samples) == channels
            warm = alike and (scene.sensor.any() or rng.random() < WARM_SHARE)  # a failing scene has no later start
            again = watched(varied, model, first.learned if warm else {}, rng)
            # With the body sensor in the reference's place, the truth has no meaning.
            for_gain = again.gain.seen and varied.swapped_with != 0 and rng.random() < VARIANT_GAIN_SHARE
            yield again.activity, gain_example(again.gain) if for_gain else None


def listening_examples(corpus: Corpus, model: Model, scenes: int, rng: Rng) -> list[ActivityExample]:
    """Scenes whose wearer says nothing: from cold, and again with what that taught, as if it had gone on."""
    examples = []
    for _ in range(scenes):
        scene = mixture(corpus, rng, fault=draw(LISTENING_FAULTS, rng), setting=LISTENING)
        first = watched(scene, model, {}, rng)
        examples += [first.activity, watched(begun_later(scene, rng), model, first.learned, rng).activity]
    return examples

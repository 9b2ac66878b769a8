import numpy as np
import pytest

from neckband.dsp.guided import BLOCK
from neckband.dsp.guided.activity import Verdict
from neckband.dsp.guided.voiceprints import MEMORY_BLOCKS, OWN, RIVAL, Voiceprints


def taught(prints, turn_frames, sensor_works, value=1.0, blocks=1):
    in_turn = np.arange(BLOCK) < turn_frames
    verdict = Verdict(in_turn.astype(np.float32), in_turn, np.array([[sensor_works, 1 - sensor_works]], np.float32))
    for _ in range(blocks):
        prints.learn(np.full(prints.sums.shape[1:], value, np.float32), verdict)
    return prints.sums[:, 0, 0]


@pytest.mark.parametrize(
    ("turn_frames", "sensor_works", "own", "rival"),
    [(BLOCK, 1, 1, 0), (BLOCK, 0, 0, 0), (BLOCK // 2, 1, 0, 0), (0, 1, 0, 1), (0, 0, 0, 1)],
)
def test_the_wearers_learns_only_from_witnessed_turns_and_the_rivals_only_between_turns(
    turn_frames, sensor_works, own, rival
):
    sums = taught(Voiceprints(6), turn_frames, sensor_works)
    assert (sums[OWN], sums[RIVAL]) == (own, rival)


def test_the_wearers_outlasts_any_silence_and_any_unwitnessed_talk_but_follows_a_new_wearer():
    prints = Voiceprints(6)
    known = taught(prints, BLOCK, 1, blocks=MEMORY_BLOCKS)[OWN]
    taught(prints, 0, 1, value=5, blocks=1000)
    assert taught(prints, BLOCK, 0, value=5, blocks=1000)[OWN] == known
    assert taught(prints, BLOCK, 1, value=0, blocks=3 * MEMORY_BLOCKS)[OWN] < known / 10

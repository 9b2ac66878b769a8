import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from neckband.dsp.guided.model import Model  # noqa: E402
from neckband.separation.guided import WEIGHTS, shipped_model  # noqa: E402
from training.corpus import MANIFEST  # noqa: E402
from training.run import Recipe, Run  # noqa: E402

TINY = Recipe(rounds=3, scenes=1, activity_steps=2, gain_steps=1, finishing_scenes=1, finishing_steps=2)


def test_a_resumed_run_gives_the_weights_of_an_unbroken_one_and_leaves_the_shipped_ones(tmp_path, corpus):
    shipped = WEIGHTS.read_bytes()
    with torch.compiler.set_stance("force_eager"), ThreadPoolExecutor(1) as second:
        unbroken = Run(tmp_path / "unbroken", corpus, TINY, second)
        for _ in range(TINY.rounds):
            unbroken.next_round()
            Run(tmp_path / "resumed", corpus, TINY, second).next_round()
        before = unbroken.model.weights["activity.judge.bias"]
        unbroken.finish()
        Run(tmp_path / "resumed", corpus, TINY, second).finish()
    first, again = (
        Model.from_bytes((tmp_path / name / "weights.npz").read_bytes()) for name in ("unbroken", "resumed")
    )
    assert first.origin == again.origin and first.origin["rounds_done"] == 3
    assert first.origin["finished"] and not np.array_equal(unbroken.model.weights["activity.judge.bias"], before)
    np.testing.assert_equal(first.weights, again.weights)
    assert WEIGHTS.read_bytes() == shipped
    with pytest.raises(SystemExit, match="another run"):
        Run(tmp_path / "resumed", corpus, TINY._replace(rounds=4), second)


def test_the_shipped_weights_are_from_the_recipe_and_the_manifest_that_stand_here():
    origin = shipped_model().origin
    assert origin["rounds_done"] == origin["rounds"] and origin["finished"]
    assert Recipe(*(origin[name] for name in Recipe._fields)) == Recipe()
    assert origin["manifest_sha256"] == hashlib.sha256(MANIFEST.read_bytes()).hexdigest()

import hashlib

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from neckband.dsp.guided.model import Model  # noqa: E402
from neckband.separation.guided import WEIGHTS, shipped_model  # noqa: E402
from training.corpus import MANIFEST  # noqa: E402
from training.run import Recipe, Run  # noqa: E402

TINY = Recipe(rounds=2, scenes=1, activity_steps=2, gain_steps=1, seed=0)


def test_a_resumed_run_gives_the_weights_of_an_unbroken_one_and_leaves_the_shipped_ones(tmp_path, corpus):
    shipped = WEIGHTS.read_bytes()
    with torch.compiler.set_stance("force_eager"):
        unbroken = Run(tmp_path / "unbroken", corpus, TINY)
        for _ in range(TINY.rounds):
            unbroken.next_round()
            Run(tmp_path / "resumed", corpus, TINY).next_round()
    first, second = (
        Model.from_bytes((tmp_path / name / "weights.npz").read_bytes()) for name in ("unbroken", "resumed")
    )
    assert first.origin == second.origin and first.origin["rounds_done"] == 2
    np.testing.assert_equal(first.weights, second.weights)
    assert WEIGHTS.read_bytes() == shipped
    with pytest.raises(SystemExit, match="another run"):
        Run(tmp_path / "resumed", corpus, TINY._replace(rounds=3))


def test_the_shipped_weights_are_from_the_recipe_and_the_manifest_that_stand_here():
    origin = shipped_model().origin
    assert origin["rounds_done"] == origin["rounds"]
    assert Recipe(*(origin[name] for name in Recipe._fields)) == Recipe()
    assert origin["manifest_sha256"] == hashlib.sha256(MANIFEST.read_bytes()).hexdigest()

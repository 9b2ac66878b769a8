import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("fluidsynth")

from neckband.dsp._measures import FEATURES  # noqa: E402
from neckband.dsp.measures.others import Network  # noqa: E402
from training.others.fitting import Detector  # noqa: E402


def test_the_shipped_network_computes_what_the_trained_one_does():
    torch.manual_seed(0)
    detector, features = Detector(), torch.randn(1, 40, sum(FEATURES.values()))
    expected = detector(features)[0].detach().numpy()
    np.testing.assert_allclose(Network(detector.exported({}))(features[0].numpy()), expected, atol=1e-4)

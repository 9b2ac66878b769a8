import subprocess
from pathlib import Path

import pytest

from tests.cluster_rig import cluster  # noqa: F401
from tests.storage.conftest import *  # noqa: F403 (the store, its key and the time zone)


@pytest.fixture(scope="session")
def model():
    """The folder of a real Whisper tiny."""
    script = Path(__file__).parents[3] / "scripts" / "test-model"
    folder = Path(subprocess.run([script, "--where"], check=True, capture_output=True, text=True).stdout.strip())
    assert (folder / "model.bin").exists(), f"run {script}, which needs the network once"
    return folder

"""An x86-64 build holds several copies of the kernels, and the other tests reach only the best for this CPU."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from neckband.dsp import _guided

COPIES = ["sse2", "avx2", "avx512"]
KERNEL_TESTS = ["*/test_kernels.py", "*/test_fixed_bits.py", "*/test_layers.py", "test_samples.py"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other machines have one copy")
@pytest.mark.parametrize("copy", COPIES[:-1])
def test_the_plainer_copies_pass_the_kernels_tests(copy):
    if COPIES.index(copy) >= COPIES.index(_guided.simd()):
        pytest.skip("this CPU has nothing better")
    env = os.environ | {"NECKBAND_SIMD": copy}
    chosen = [sys.executable, "-c", "from neckband.dsp import _guided; print(_guided.simd())"]
    assert subprocess.check_output(chosen, env=env, text=True).strip() == copy
    files = [file for pattern in KERNEL_TESTS for file in Path(__file__).parent.glob(pattern)]
    run = subprocess.run([sys.executable, "-m", "pytest", "-q", *files], env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout

import subprocess
import sys

import pytest

from neckband.core.errors import NeckbandError
from neckband.core.options import Layout


@pytest.mark.parametrize(
    ("count", "air", "body", "expected"),
    [
        (1, None, None, ((0,), None)),
        (6, None, None, ((0, 1, 2, 3, 4), 5)),
        (6, None, 2, ((0, 1, 3, 4, 5), 2)),
        (6, None, "none", ((0, 1, 2, 3, 4), None)),
        (6, [3, 1], None, ((3, 1), 5)),
        (2, [1], 0, ((1,), 0)),
        (8, [0, 1], "none", ((0, 1), None)),
    ],
)
def test_defaults_fill_in_what_is_not_given(count, air, body, expected):
    assert Layout.of(count, air, body) == Layout(*expected)


@pytest.mark.parametrize(
    ("count", "air", "body", "words"),
    [
        (2, None, None, "--air 0 --body 1"),
        (8, None, None, "--air 0,1,2,3,4 --body 5"),
        (8, None, 0, "--air 1,2,3,4,5 --body 0"),
        (2, [0, 1], None, "--air 0,1 --body none"),
        (6, [5, 1], None, "--air 5,1 --body 4"),
        (6, [0, 6], 5, "--air names channel 6"),
        (6, None, -1, "--body names channel -1"),
        (6, [0, 5], 5, "Channel 5 is named twice"),
        (1, None, 0, "Channel 0 is named twice"),
        (6, [], 5, "0 air microphones"),
        (9, range(8), 8, "from 1 to 7"),
    ],
)
def test_an_unclear_or_impossible_layout_is_refused_with_advice(count, air, body, words):
    with pytest.raises(NeckbandError, match=words):
        Layout.of(count, air, body)


def test_the_names_and_types_load_without_numpy():
    code = "import sys, neckband.core.options, neckband.core.tracks; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

import json
import resource
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile

from neckband.core.errors import NeckbandError
from neckband.core.outputs import Outputs

NOISE = np.random.default_rng(0).integers(-32768, 32768, 20_000).astype(np.float32) / 32768


def write(folder, samples=NOISE, **options):
    with Outputs(folder, 16000, **options) as out:
        for part in np.array_split(samples, 3):
            out.write("self", part)
            out.write("ambient", part[::-1])
        out.turns += [(8000, 12000), (0, 1600), (1600, 4000)]
        out.metadata["method"] = "guided"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@contextmanager
def files_limited_to(size):
    """A write past `size` fails in the kernel, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("bits", [16, 24])
def test_samples_survive_exactly_up_to_full_scale(tmp_path, bits):
    samples = np.append(NOISE, [-1, 1 - 2.0 ** (1 - bits), 2.0 ** (1 - bits)]).astype(np.float32)
    write(tmp_path, samples, bits=bits)
    assert np.array_equal(soundfile.read(tmp_path / "self.flac")[0], samples)


def test_turns_are_merged_audacity_labels_beside_the_metadata(tmp_path):
    write(tmp_path)
    assert sorted(contents(tmp_path)) == ["ambient.flac", "metadata.json", "self.flac", "speech.txt"]
    assert (tmp_path / "speech.txt").read_text() == "0.000000\t0.250000\tspeech\n0.500000\t0.750000\tspeech\n"
    metadata = json.loads((tmp_path / "metadata.json").read_text())
    assert metadata == {"format": 1, "rate": 16000, "bits": 16, "samples": len(NOISE), "method": "guided"}


def test_only_force_overwrites(tmp_path):
    write(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(NeckbandError, match="--force"):
        write(tmp_path, NOISE[:99])
    assert contents(tmp_path) == before
    write(tmp_path, NOISE[:99], force=True)
    assert soundfile.info(tmp_path / "self.flac").frames == 99


def test_an_interruption_leaves_not_even_the_folders(tmp_path):
    with pytest.raises(KeyboardInterrupt), Outputs(tmp_path / "a" / "b", 16000) as out:
        out.write("self", NOISE)
        raise KeyboardInterrupt
    assert not contents(tmp_path)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.95, 0.9999])
def test_a_disk_that_fills_at_any_point_is_named_and_the_old_files_stay(tmp_path, share):
    write(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(NeckbandError, match="File too large"), files_limited_to(int(len(before["self.flac"]) * share)):
        write(tmp_path, force=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("name", "cause"), [("file", "it is a file"), ("file/below", "Not a directory")])
def test_an_unwritable_place_is_named(tmp_path, name, cause):
    (tmp_path / "file").touch()
    with pytest.raises(NeckbandError, match=cause):
        write(tmp_path / name)


def test_more_channels_than_flac_holds_go_to_w64(tmp_path):
    write(tmp_path, NOISE.reshape(-1, 10))
    assert np.array_equal(soundfile.read(tmp_path / "self.w64")[0], NOISE.reshape(-1, 10))


def test_tags_reach_the_tracks(tmp_path):
    with Outputs(tmp_path, 16000) as out:
        out.tags["artist"] = "bånd 7"
        out.write("self", NOISE)
    assert soundfile.SoundFile(tmp_path / "self.flac").artist == "bånd 7"

import os
import struct
import subprocess
import threading
from shutil import which

import numpy as np
import pytest
import soundfile

from neckband.capture.files import Recording
from neckband.core.errors import NeckbandError
from tests.alsa_rig import file_card

LENGTH = 70_001  # more than two blocks, and odd
BEXT = b"bext" + struct.pack("<I", 603) + bytes(604)  # an odd size, so it is padded
IXML = b"iXML" + struct.pack("<I", 6000) + b"<BWFXML/>".ljust(6000)


@pytest.fixture(scope="module")
def samples(scene):
    return scene.mix[:LENGTH]


def read(*names):
    with Recording(names) as recording:
        return np.concatenate(list(recording.blocks())), recording


def save(path, samples, subtype="PCM_16", form=None, rate=16000):
    if subtype not in ("FLOAT", "DOUBLE"):
        samples = np.rint(samples * 32768).astype(np.int16)
    soundfile.write(os.fsencode(path), samples, rate, subtype, format=form)
    return path


def wav_bytes(samples, before=b"", after=b"", claimed=None):
    data, channels = np.rint(samples * 32768).astype("<i2").tobytes(), samples.shape[1]
    size = len(data) if claimed is None else claimed
    form = b"fmt " + struct.pack("<IHHIIHH", 16, 1, channels, 16000, 32000 * channels, 2 * channels, 16)
    head = b"WAVE" + before + form + b"data" + struct.pack("<I", size)
    return b"RIFF" + struct.pack("<I", min(len(head) + size + len(after), 2**32 - 1)) + head + data + after


def through_a_pipe(tmp_path, data):
    os.mkfifo(pipe := tmp_path / "pipe")

    def feed():
        with pipe.open("wb", buffering=0) as stream:
            for start in range(0, len(data), 5001):  # writes that end inside a sample
                try:
                    stream.write(data[start : start + 5001])
                except BrokenPipeError:
                    return

    threading.Thread(target=feed, daemon=True).start()
    return pipe


LOSSLESS = [
    *(("WAV", subtype) for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
    *((form, subtype) for form in ("WAVEX", "RF64", "AIFF", "W64") for subtype in ("PCM_16", "PCM_24", "FLOAT")),
    ("FLAC", "PCM_16"),
    ("FLAC", "PCM_24"),
]


@pytest.mark.parametrize(("form", "subtype"), LOSSLESS)
def test_every_lossless_form_gives_the_same_samples_and_depth(tmp_path, samples, form, subtype):
    path = save(tmp_path / "take", samples, subtype, form)
    got, recording = read(path)
    assert np.array_equal(got, samples)
    assert (recording.rate, recording.length, recording.depth(), recording.notes) == (16000, LENGTH, 16, [])


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "PCM_32", "FLOAT", "ULAW"])
def test_every_bit_of_a_wav_is_read_as_libsndfile_reads_it(tmp_path, subtype):
    soundfile.write(path := tmp_path / "a.wav", np.random.default_rng(0).uniform(-1, 1, (999, 3)), 8000, subtype)
    got, recording = read(path)
    assert np.array_equal(got, soundfile.read(path, dtype="float32")[0])
    assert recording.depth() == (16 if subtype in ("PCM_U8", "ULAW") else 24)


@pytest.mark.parametrize("name", ["café no 1 – ñ.wav", "WRONG.FLAC", "bare", "x.raw", os.fsdecode(b"latin\xe9.wav")])
@pytest.mark.parametrize("form", ["WAV", "FLAC"])
def test_the_name_does_not_matter(tmp_path, samples, name, form):
    save(tmp_path / "a", samples[:2000], form=form).rename(tmp_path / name)
    assert np.array_equal(read(tmp_path / name)[0], samples[:2000])


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(("before", "after"), [(BEXT, b""), (BEXT + IXML, b""), (b"", IXML), (b"", BEXT)], ids=range(4))
def test_bext_and_ixml_chunks_are_not_taken_for_sound(tmp_path, samples, before, after, piped):
    (path := tmp_path / "a.wav").write_bytes(wav_bytes(samples, before, after))
    got, recording = read(through_a_pipe(tmp_path, path.read_bytes()) if piped else path)
    assert np.array_equal(got, samples)
    assert not recording.notes


def test_a_tag_appended_to_a_wav_is_not_taken_for_sound(tmp_path, samples):
    (path := tmp_path / "a.wav").write_bytes(wav_bytes(samples) + b"ID3\x04" + bytes(9000))
    assert np.array_equal(read(path)[0], samples)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("claimed", [0, 12 * 30_000, 12 * 900_000, 2**31, 2**32 - 1])
def test_a_wav_cut_by_a_power_failure_is_read_to_its_last_whole_sample(tmp_path, samples, claimed, piped):
    (path := tmp_path / "a.wav").write_bytes(wav_bytes(samples, claimed=claimed)[:-5])
    got, recording = read(through_a_pipe(tmp_path, path.read_bytes()) if piped else path)
    assert np.array_equal(got, samples[:-1])
    assert piped or "it holds 4.38 s" in recording.notes[0]


def test_an_rf64_that_was_never_closed_is_read_whole(tmp_path, samples):
    data = bytearray((path := save(tmp_path / "a", samples, form="RF64")).read_bytes())
    data[20:44] = bytes(24)
    path.write_bytes(data)
    assert np.array_equal(read(path)[0], samples)


@pytest.mark.parametrize("form", ["FLAC", "unclosed FLAC", "zero-filled FLAC", "AIFF", "W64"])
def test_other_forms_cut_short_are_read_as_far_as_they_go(tmp_path, samples, form):
    data = bytearray((path := save(tmp_path / "a", samples, form=form.split()[-1])).read_bytes())
    if form == "unclosed FLAC":
        data[22:42] = bytes(20)  # the length and the checksum
    path.write_bytes(data[: len(data) * 3 // 4] + bytes(200_000 if form == "zero-filled FLAC" else 0))
    got, recording = read(path)
    assert 0.65 * LENGTH < len(got) < 0.85 * LENGTH
    assert np.array_equal(got, samples[: len(got)])
    assert "it was cut" in recording.notes[0]


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_a_flac_cut_anywhere_gives_every_whole_frame(tmp_path, samples, subtype):
    soundfile.write(path := tmp_path / "a.flac", samples[:30_000] * 0.999, 16000, subtype)
    data, whole = path.read_bytes(), soundfile.read(path, dtype="float32")[0]
    for size in np.random.default_rng(0).integers(len(data) // 4, len(data), 30):
        path.write_bytes(data[:size])
        got, recording = read(path)
        assert np.array_equal(got, whole[: len(got)])
        assert len(got) > size / len(data) * len(whole) - 2 * 4096
        assert len(recording.notes) == 1


def test_an_aiff_that_was_never_closed_is_not_called_empty(tmp_path, samples):
    with soundfile.SoundFile(tmp_path / "a.aiff", "w", 16000, 6) as file:
        file.write(samples)
        with pytest.raises(NeckbandError, match="never finished"):
            read(tmp_path / "a.aiff")


def test_a_flac_damaged_in_the_middle_is_refused_rather_than_cut(tmp_path, scene):
    data = bytearray((path := save(tmp_path / "a.flac", scene.mix[:200_000])).read_bytes())
    data[300_000:300_200] = bytes(200)
    path.write_bytes(data)
    with pytest.raises(NeckbandError, match="damaged soon after 3 s"):
        read(path)


@pytest.mark.skipif(not which("arecord"), reason="needs arecord")
@pytest.mark.parametrize("sample_format", ["S16_LE", "S24_LE", "S24_3LE", "S32_LE"])
def test_what_arecord_pipes_is_read_exactly(tmp_path, samples, sample_format):
    env = os.environ | file_card(tmp_path, samples, sample_format=sample_format)
    command = ["arecord", "-q", "-D", "mic", "-c6", "-r16000", "-f", sample_format, "-d2"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as arecord:
        assert np.array_equal(read(f"/dev/fd/{arecord.stdout.fileno()}")[0], samples[:32000])


def read_words(tmp_path, words, bits, piped):
    soundfile.write(path := tmp_path / "a.wav", words.astype(np.int32), 16000, "PCM_32")
    data = bytearray(path.read_bytes())
    data[34] = bits
    path.write_bytes(data)
    return read(through_a_pipe(tmp_path, data) if piped else path)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("bits", [24, 32])
@pytest.mark.parametrize("place", ["top", "bottom, under the sign", "bottom, under zeros"])
def test_24_bits_are_found_at_either_end_of_32(tmp_path, samples, place, bits, piped):
    whole = np.rint(np.concatenate([0 * samples, samples / 999, samples * 0.9]) * 2**23).astype(np.int32)
    words = whole << 8 if place == "top" else whole & 0xFFFFFF if "zeros" in place else whole
    got, recording = read_words(tmp_path, words, bits, piped)
    assert np.array_equal(got, whole / 2**23)
    assert ["S24_LE" in note for note in recording.notes] == [True] * (bits == 32 and place != "top")


def test_32_bits_that_stay_below_48_db_are_left_as_they_are_with_a_note(tmp_path, samples):
    got, recording = read_words(tmp_path, samples * 2**23, 32, False)
    assert np.array_equal(got, samples / 256)
    assert "--gain 48" in recording.notes[0]


@pytest.mark.parametrize("piped", [False, True])
def test_32_bits_with_a_long_quiet_start_are_never_garbled(tmp_path, samples, piped):
    words = np.concatenate([np.full((200_000, 6), 3), samples * 2**31])
    got, recording = read_words(tmp_path, words, 32, piped)
    assert np.array_equal(got[-50_000:], samples[-50_000:])
    assert ["48 dB too loud" in note for note in recording.notes] == [True] * piped


def test_wavs_joined_with_cat_are_not_taken_for_the_first(tmp_path, samples):
    (path := tmp_path / "a.wav").write_bytes(2 * wav_bytes(samples))
    with pytest.raises(NeckbandError, match="several WAV files"):
        read(path)


def test_a_pipe_that_is_not_wav_says_so(tmp_path, samples):
    with pytest.raises(NeckbandError, match="a pipe must carry uncompressed WAV"):
        read(through_a_pipe(tmp_path, save(tmp_path / "a.flac", samples).read_bytes()))


def test_joined_files_stand_side_by_side_and_a_ragged_end_is_filled(tmp_path, samples):
    parts = [samples[:, :1], samples[:-5000, 1:3], samples[:, 3:]]
    names = [save(tmp_path / f"{i}.{kind}", parts[i]) for i, kind in enumerate(["wav", "flac", "aiff"])]
    expected = samples.copy()
    expected[-5000:, 1:3] = 0
    got, recording = read(*names)
    assert np.array_equal(got, expected)
    assert "1.flac ends 5000 samples early" in recording.notes[0]


@pytest.mark.parametrize(("length", "rate", "cause"), [(LENGTH, 48000, "48000 Hz"), (9000, 16000, "its length")])
def test_files_of_different_takes_are_not_joined(tmp_path, samples, length, rate, cause):
    names = save(tmp_path / "a.wav", samples[:, 0]), save(tmp_path / "b.wav", samples[:length, 1], rate=rate)
    with pytest.raises(NeckbandError, match=f"b.wav: {cause}"):
        read(*names)


@pytest.mark.parametrize("form", ["WAV", "RF64", "FLAC", "AIFF", "W64"])
def test_any_damage_to_a_header_is_read_or_refused_clearly(tmp_path, samples, form):
    rng = np.random.default_rng(0)
    whole = (path := save(tmp_path / "a", samples[:300], form=form)).read_bytes()
    refused = 0
    for _ in range(150):
        data = bytearray(whole[: rng.choice([rng.integers(1, 120), len(whole)])])
        data[rng.integers(min(len(data), 100))] = rng.choice([0, 255, rng.integers(256)])
        path.write_bytes(data)
        try:
            with Recording([path]) as recording:
                assert all(block.shape[1] == recording.channels for block in recording.blocks())
        except NeckbandError:
            refused += 1
    assert 0 < refused < 150

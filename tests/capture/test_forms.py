"""Files as other programs write them. They need ffmpeg, flac and PyAV, so the ARM builds leave them out."""

import socket
import struct
import subprocess
import sys
from pathlib import Path
from shutil import which

import numpy as np
import pytest
import soundfile

from neckband.core.errors import NeckbandError
from tests.capture.test_files import read, save
from tests.planted import MIX

pytest.importorskip("av")
pytestmark = pytest.mark.skipif(not (which("ffmpeg") and which("flac")), reason="needs ffmpeg and flac")

SIX = MIX[16000:56001]
ONE = SIX[:, :1]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def converted(samples, options):
    """The last option is the output. For `-`, ffmpeg writes to a pipe, and so cannot finish the header."""
    command = ["ffmpeg", "-v", "error", "-y", "-i", save("source.wav", samples), *options.split()]
    piped = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return piped or Path(command[-1]).read_bytes()


def read_bytes(data):
    Path("take").write_bytes(data)
    return read("take")


def likeness(got, samples):
    """Of each channel with the one that it should be."""
    return [np.corrcoef(ours[: len(theirs)], theirs)[0, 1] for ours, theirs in zip(got.T, samples.T, strict=True)]


@pytest.mark.parametrize(
    "options",
    [
        "-c:a pcm_f32le a.w64",
        "-c:a pcm_f64le a.w64",
        "-c:a alac a.m4a",
        *(f"-f {form} -" for form in ("caf", "flac", "aiff", "w64")),
    ],
)
def test_lossless_forms_from_ffmpeg_are_exact_and_get_no_note(options):
    got, recording = read_bytes(converted(SIX, options))
    assert np.array_equal(got, SIX)
    assert (recording.depth(), recording.notes) == (16, [])


def test_a_tag_that_is_not_utf_8_does_no_harm():
    data = converted(SIX, "-metadata title=caf# a.caf")
    assert b"caf#" in data
    assert np.array_equal(read_bytes(data.replace(b"caf#", "café".encode("latin-1")))[0], SIX)


@pytest.mark.parametrize("bits", [12, 20, 32])
def test_flac_of_any_depth_is_exact(bits):
    width, whole = -(-bits // 8), np.rint(SIX.astype(float) * 0.9 * 2 ** (bits - 1))
    data = (whole.astype("<i4") << 32 - bits).view("u1").reshape(-1, 4)[:, -width:].tobytes()
    form = struct.pack("<HHIIHHHHI", 0xFFFE, 6, 16000, 96000 * width, 6 * width, 8 * width, 22, bits, 0x3F)
    form += bytes.fromhex("0100000000001000800000aa00389b71")
    sizes = (struct.pack("<I", size) for size in (60 + len(data), 40, len(data)))
    Path("a.wav").write_bytes(b"RIFF%bWAVEfmt %b%bdata%b%b" % (next(sizes), next(sizes), form, next(sizes), data))
    subprocess.run(["flac", "-s", "--lax", "a.wav"], check=True)
    got, recording = read("a.flac")
    assert np.array_equal(got, (whole / 2 ** (bits - 1)).astype(np.float32))
    assert not recording.notes


@pytest.mark.parametrize("options", ["-c:a libvorbis a.ogg", "a.opus", "-mapping_family 255 a.opus"])
def test_six_channels_in_ogg_keep_their_order_rate_and_length(options):
    got, recording = read_bytes(converted(SIX, options))
    assert (got.shape, recording.rate, recording.notes) == (SIX.shape, 16000, [])
    assert np.corrcoef(got.T, SIX.T)[:6, 6:].argmax(axis=1).tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
@pytest.mark.parametrize("channels", range(2, 9))
def test_ogg_from_libsndfile_keeps_its_order_too(channels, subtype):
    tones = np.sin(np.outer(np.arange(40000), 0.02 + 0.006 * np.arange(channels))) / 4
    soundfile.write("a.ogg", tones, 16000, subtype)
    got, _ = read("a.ogg")
    assert 0 <= len(got) - len(tones) < 512  # FFmpeg keeps the padding of a Vorbis file that has only one page
    assert min(likeness(got, tones)) > 0.8


@pytest.mark.parametrize("options", ["a.ogg", "a.opus", "a.mp3"])
def test_streams_joined_with_cat_are_all_read(options):
    got, _ = read_bytes(converted(ONE, options) + converted(ONE[::-1], options))
    assert 0 <= len(got) - 2 * len(ONE) <= 2000  # codecs pad where they join
    assert likeness(got, ONE)[0] > 0.95
    assert np.correlate(got[-len(ONE) - 1000 :, 0], ONE[::-1, 0]).max() > 0.8 * np.sum(ONE**2)


@pytest.mark.parametrize(("first", "second"), [("a.ogg", "-ac 2 a.ogg"), ("a.opus", "-ac 2 a.opus"), ("a.flac",) * 2])
def test_a_joined_file_that_cannot_be_read_on_is_refused_rather_than_dropped(first, second):
    with pytest.raises(NeckbandError, match="a different file is joined on"):
        read_bytes(converted(ONE, first) + converted(ONE, second))


def test_an_mp3_with_no_length_header_keeps_its_end():
    got, recording = read_bytes(converted(ONE, "-write_xing 0 -q:a 4 a.mp3"))
    assert np.correlate(got[:, 0], ONE[:, 0]).max() > 0.9 * np.sum(ONE**2)
    assert (len(got) >= len(ONE), recording.notes) == (True, [])


@pytest.mark.parametrize("options", ["a.m4a", "a.mp3", "-c:a aac a.3gp", "-f lavfi -i color=s=16x16:d=1 a.mov"])
def test_a_phones_recording_is_read_and_its_overshoot_is_no_fault(options):
    loud = np.clip(ONE * 40, -0.999, 0.999)
    got, recording = read_bytes(converted(loud, options))
    assert likeness(got, loud)[0] > 0.9
    assert (np.abs(got).max(), recording.notes) == (1, [])


@pytest.mark.parametrize("options", ["a.caf", "a.mp3", "-f flac -"])
def test_a_cut_gets_a_note(options):
    data = converted(ONE, options)
    got, recording = read_bytes(data[: len(data) * 3 // 4])
    assert 0.5 < len(got) / len(ONE) < 0.9
    assert "it was cut" in recording.notes[0]


@pytest.mark.parametrize("options", ["a.opus", "a.m4a"])
def test_damage_in_a_lossy_file_gets_a_note(options):
    data = converted(ONE, options)
    assert read_bytes(data[: len(data) // 2] + bytes(900) + data[len(data) // 2 + 900 :])[1].notes


def test_a_playlist_reaches_neither_other_files_nor_the_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"
        hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n"
        for playlist in hls, f"ffconcat version 1.0\nfile {save('other.wav', ONE)}\n":
            with pytest.raises(NeckbandError, match="it is not audio"):
                read_bytes(playlist.encode())
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_without_pyav_wav_and_flac_work_and_the_rest_says_why(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delitem(sys.modules, "neckband.capture.ffmpeg", raising=False)
    assert all(np.array_equal(read(save(name, SIX))[0], SIX) for name in ("a.wav", "a.flac"))
    with pytest.raises(NeckbandError, match="without PyAV"):
        read_bytes(converted(ONE, "a.ogg"))

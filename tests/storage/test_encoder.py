import ctypes
import io
import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from neckband.config import ConfigError
from neckband.config.values import OPUS_RATES
from neckband.storage.write import libopus
from neckband.storage.write.encoder import FlacEncoder, OpusEncoder


def tone(count, rate):
    return (0.4 * np.sin(np.arange(count) * 2 * np.pi * 440 / rate)).astype(np.float32)[:, None]


def decoded(encoder):
    return soundfile.read(io.BytesIO(encoder.stream.getvalue()), dtype="float32", always_2d=True)[0]


def finished(samples, is_speech, rate=16000):
    encoder = OpusEncoder(rate, 28, is_speech)
    encoder.add(samples)
    encoder.finish()
    return encoder


def test_flac_keeps_the_last_bit_of_loud_24_bit_samples():
    samples = (np.random.default_rng(0).integers(-(2**23), 2**23, (5000, 1)) / 2**23).astype(np.float32)
    encoder = FlacEncoder(16000, 1, 24)
    encoder.add(samples)
    encoder.take()
    encoder.finish()
    encoder.release()
    assert np.array_equal(decoded(encoder), samples)


@pytest.mark.parametrize("seed", range(10))
def test_opus_holds_what_it_says_after_every_take_and_all_at_the_end(seed):
    random = np.random.default_rng(seed)
    rate = OPUS_RATES[seed % len(OPUS_RATES)]
    samples = tone(random.integers(rate, 2 * rate), rate)
    encoder, pieces = OpusEncoder(rate, int(random.choice([24, 64, 256])), is_speech=seed % 2), b""
    for block in np.split(samples, np.sort(random.integers(0, len(samples), 4))):
        encoder.add(block)
        pieces += encoder.take()
        assert pieces == encoder.stream.getvalue()
        assert not encoder.samples or len(decoded(encoder)) == encoder.samples
    encoder.finish()
    assert len(decoded(encoder)) == encoder.samples == len(samples)
    assert np.std(decoded(encoder) - samples) < 0.3 * np.std(samples)


@pytest.mark.parametrize("count", [1, 855, 856, 857, 960, 15 * 960])
def test_opus_keeps_a_length_at_the_edge_of_a_packet_or_page(count):
    assert len(decoded(finished(tone(count, 16000), is_speech=True))) == count


@pytest.mark.parametrize("is_speech", [False, True])
@pytest.mark.parametrize("kbps", [6, 28, 256])
def test_no_sound_makes_an_opus_piece_outgrow_its_padding(kbps, is_speech):
    random, encoder = np.random.default_rng(0), OpusEncoder(16000, kbps, is_speech)
    for count in 100, 24000, 48000:
        before, bursts = encoder.samples, random.uniform(-1, 1, (count, 1)) * (np.arange(count)[:, None] % 700 < 300)
        encoder.add(bursts.astype(np.float32))
        assert len(encoder.take()) <= encoder.most_bytes(encoder.samples - before)


def test_the_silence_between_turns_stays_digital_and_the_next_turn_starts_whole():
    turn, pause = tone(8000, 16000), np.zeros((32000, 1), np.float32)
    heard = decoded(finished(np.concatenate([turn, pause, turn]), is_speech=True))
    assert np.abs(heard[12000:39000]).max() < 2**-24
    assert np.std(heard[40000:41600] - turn[:1600]) < 0.3 * np.std(turn)
    assert len(finished(np.tile(pause, (5, 1)), is_speech=True).stream.getvalue()) < 2000  # of 10 s


@pytest.mark.skipif(not shutil.which("opusinfo"), reason="needs opus-tools")
def test_the_reference_checker_has_no_complaint(tmp_path):
    encoder = finished(np.pad(tone(30000, 16000), ((9000, 9000), (0, 0))), is_speech=True)
    (tmp_path / "self.opus").write_bytes(encoder.stream.getvalue())
    result = subprocess.run(["opusinfo", tmp_path / "self.opus"], capture_output=True, text=True)
    assert result.returncode == 0 and "WARNING" not in result.stdout + result.stderr, result.stdout
    assert "0m:03.000s" in result.stdout


def test_a_missing_libopus_is_named_with_its_package(monkeypatch):
    load = ctypes.CDLL
    monkeypatch.setattr(ctypes, "CDLL", lambda name: load(f"{name}.absent"))
    libopus.library.cache_clear()
    with pytest.raises(ConfigError, match="apt install libopus0"):
        libopus.library()

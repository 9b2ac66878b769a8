import errno
import importlib.util
import time

import numpy as np
import pytest

from neckband.capture import alsa, cards
from neckband.capture.alsa import AlsaSource
from neckband.config import Config
from neckband.config.values import SAMPLE_FORMATS
from tests.alsa_rig import LiveCard, file_card


def noise(count, slots, bits=16):
    scale = 2 ** (bits - 1)
    samples = (np.random.default_rng(0).integers(-scale, scale, (count, slots)) / scale).astype(np.float32)
    samples[:2] = [[-1], [1 - 1 / scale]]
    return samples


def opened(device="mic", **settings):
    return AlsaSource(Config(device=device, **settings))


def tone(hz, rate, seconds=1):
    return np.sin(2 * np.pi * hz * np.arange(seconds * rate) / rate).astype(np.float32)[:, None] / 2


def level_db(samples):
    """Against a `tone`, once the start has passed."""
    return 10 * np.log10(8 * np.mean(samples[len(samples) // 4 :] ** 2, axis=0).max() + 1e-20)


needs_soxr = pytest.mark.skipif(not importlib.util.find_spec("soxr"), reason="needs soxr")


@pytest.fixture
def plug(tmp_path, monkeypatch):
    def plug_in(samples, **settings):
        card = LiveCard(tmp_path, samples, **{"speed": 0} | settings)
        monkeypatch.setenv("ALSA_CONFIG_PATH", card.env["ALSA_CONFIG_PATH"])
        return card

    return plug_in


@pytest.mark.parametrize("sample_format", SAMPLE_FORMATS)
def test_every_format_is_read_bit_for_bit(tmp_path, monkeypatch, sample_format):
    samples = noise(9000, 6, 16 if sample_format == "S16_LE" else 24)
    monkeypatch.setenv("ALSA_CONFIG_PATH", file_card(tmp_path, samples, 16000, sample_format)["ALSA_CONFIG_PATH"])
    with opened(sample_format=sample_format) as source:
        assert np.array_equal(source.record(0.5), samples[:8000])


def test_a_card_that_takes_anything_gets_six_channels_of_16_bits_at_16_khz(tmp_path, monkeypatch):
    monkeypatch.setenv("ALSA_CONFIG_PATH", file_card(tmp_path, noise(100, 6))["ALSA_CONFIG_PATH"])
    with opened() as source:
        assert (source.channels, source.rate, source.sample_format) == (6, 16000, "S16_LE")


@pytest.mark.parametrize(
    ("slots", "rate", "sample_format"),
    [(8, 48000, "S32_LE"), (18, 44100, "S24_3LE"), (20, 48000, "S32_LE"), (32, 32000, "S24_LE")],
)
def test_a_card_with_one_format_is_opened_in_it(plug, slots, rate, sample_format):
    samples = noise(rate // 2, slots, 24)
    plug(samples, rate=rate, sample_format=sample_format, period=480)
    with opened() as source:
        assert (source.channels, source.rate, source.sample_format) == (slots, rate, sample_format)
        assert np.array_equal(source.record(0.5), samples)


@pytest.mark.parametrize("wish", [{"channels": 6}, {"sample_format": "S16_LE"}])
def test_a_silent_grant_of_something_else_is_refused(plug, wish):
    plug(noise(100, 8), rate=48000, sample_format="S32_LE")
    with pytest.raises(cards.Unsupported, match="only 8 channels, in S32_LE"):
        opened(**wish)


def test_a_rate_that_the_driver_advertises_and_then_rejects_is_passed_over(plug):
    samples = noise(24000, 8)
    plug(samples, rate=48000, claims=16000)
    with opened() as source:
        assert np.array_equal(source.record(0.5), samples)


def test_a_card_with_too_many_channels_gets_a_cure_that_works(plug, tmp_path, monkeypatch):
    plug(samples := noise(8192, 40))
    with pytest.raises(cards.Unsupported, match=r"no fewer than 40 channels.*\n.*plughw"):
        opened()
    (folder := tmp_path / "file").mkdir()  # ALSA cannot drop channels from the live card, which has no mmap
    monkeypatch.setenv("ALSA_CONFIG_PATH", file_card(folder, samples)["ALSA_CONFIG_PATH"])
    with (folder / "asound.conf").open("a") as config:
        config.write("\npcm.plugmic { type plug slave { pcm mic channels 40 } }")
    with opened("plugmic") as source:
        assert np.array_equal(source.record(0.5), samples[:8000, :6])


@needs_soxr
@pytest.mark.parametrize(
    ("card", "settings", "rates"),
    [
        ({"rate": 48000, "also": 44100}, {}, (48000, 48000)),
        ({"rate": 48000, "also": 44100}, {"format": "opus"}, (48000, 48000)),
        ({"rate": 48000, "also": 44100}, {"rate": 16000}, (48000, 16000)),
        ({"rate": 48000, "also": 44100}, {"rate": 44100}, (44100, 44100)),
        ({"rate": 48000, "also": 32000}, {"format": "opus"}, (48000, 48000)),
        ({"rate": 48000, "also": 16000}, {}, (16000, 16000)),
        ({"rate": 48000, "claims": 16000}, {"rate": 16000}, (48000, 16000)),
        ({"rate": 44100}, {"format": "opus"}, (44100, 24000)),
        ({"rate": 96000}, {}, (96000, 48000)),
        ({"rate": 16000}, {"rate": 48000}, (16000, 48000)),
        ({"rate": 48000}, {"device": "plugmic"}, (48000, 16000)),
    ],
)
def test_the_card_runs_at_a_rate_of_its_own_and_the_tracks_at_one_that_the_store_holds(plug, card, settings, rates):
    plug(noise(100, 6), **card)
    with opened(**settings) as source:
        assert (source.card_rate, source.rate) == rates


@needs_soxr
@pytest.mark.parametrize("device", ["mic", "plugmic"])
@pytest.mark.parametrize("card_rate", [44100, 48000])
def test_resampling_keeps_speech_in_place_and_aliases_60_db_down(plug, device, card_rate):
    def tones(frequencies, rate):
        return np.hstack([tone(hz, rate) for hz in frequencies])

    plug(tones([300, 6500, 8050, 9000, 13000, 21000, 0, 0], card_rate), rate=card_rate, sample_format="S32_LE")
    with opened(device, rate=16000, channels=8) as source:
        heard = source.record(1)
    assert level_db(heard[:, :2] - tones([300, 6500], 16000)) < -30
    assert level_db(heard[:, 2:]) < -60


@needs_soxr
def test_a_stuck_microphone_is_still_exactly_constant_after_resampling(plug):
    samples = noise(48000, 8, 24)
    samples[:, [2, 6]] = 0.75, -256 / 2**23
    plug(samples, rate=48000, sample_format="S32_LE")
    with opened(rate=16000) as source:
        heard = source.record(1)
    assert np.array_equal(heard[:, [2, 6]], samples[:16000, [2, 6]])


@needs_soxr
def test_slots_are_realigned_before_they_are_resampled(plug):
    samples = np.pad(tone(440, 48000) * np.linspace(1, 0.5, 6, dtype=np.float32), ((0, 0), (0, 2)))
    rotated = np.concatenate([samples[:20005], np.roll(samples[20005:], 2, axis=1)])
    plug(rotated, rate=48000, sample_format="S32_LE")
    with opened(rate=16000, idle=(6, 7)) as source:
        assert level_db(source.record(0.9) - samples[::3][:14400]) < -40


@needs_soxr
def test_what_the_resampler_holds_is_delivered_before_a_failure(plug):
    card = plug(noise(48000, 6), rate=48000, period=12288)
    with opened(rate=16000) as source:
        count = len(source.read())
        assert count + source.held_seconds * 16000 == pytest.approx(4096)
        card.fail(errno.ENODEV)
        assert count + len(source.read()) == 4096
        with pytest.raises(cards.NoSuchCard):
            source.read()


@pytest.mark.parametrize(("live", "mute"), [([], True), ([5], True), ([3], False)])
def test_a_card_is_mute_once_every_air_microphone_has_long_been_constant(plug, live, mute):
    samples = np.zeros((16000, 6), np.float32)
    samples[:, live] = noise(16000, len(live))
    plug(samples)
    with opened() as source:
        source.record(alsa.MUTE_SECONDS - 1)
        assert not source.is_mute
        source.record(1)
        assert source.is_mute == mute


def test_a_stereo_card_has_too_few_channels(plug):
    plug(noise(100, 2))
    with pytest.raises(cards.TooFewChannels, match="has 2 channels, and 6 are needed"):
        opened()


@pytest.mark.parametrize(
    ("number", "error"),
    [
        (errno.EBUSY, cards.CardBusy),
        (errno.EACCES, cards.NoPermission),
        (errno.ENODEV, cards.NoSuchCard),
        (errno.EINVAL, cards.Rejected),
    ],
)
def test_failures_to_open_are_told_apart(plug, number, error):
    plug(noise(100, 6)).fail(number)
    with pytest.raises(error):
        opened()


def test_an_unknown_device_is_named_with_no_chatter_from_alsa(plug, capfd):
    plug(noise(100, 6))
    with pytest.raises(cards.NoSuchCard, match="no sound card nonesuch"):
        opened(device="nonesuch")
    assert capfd.readouterr().err == ""


def test_an_overrun_is_reported_and_reading_goes_on(plug):
    plug(noise(100, 6), speed=4, periods=4)
    with opened() as source:
        source.record(0.1)
        time.sleep(0.4)
        with pytest.raises(alsa.Overrun):
            source.read()
        assert len(source.record(0.5)) == 8000


def test_every_capture_device_is_listed_by_a_name_that_opens_it(tmp_path, monkeypatch):
    (tmp_path / "cards").write_text(
        " 0 [vc4hdmi        ]: vc4-hdmi - vc4-hdmi\n                      vc4-hdmi\n"
        " 3 [seeed8micvoicec]: seeed-8mic-voic - seeed-8mic-voicecard\n                      seeed-8mic-voicecard\n"
        " 4 [Pro            ]: USB-Audio - Studio Pro\n                      Studio Pro\n"
    )
    for folder in "card0/pcm0p", "card3/pcm0c", "card4/pcm0p", "card4/pcm10c", "card4/pcm2c":
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setattr(cards, "PROC", tmp_path)
    assert cards.cards() == [
        ("seeed8micvoicec", "seeed-8mic-voicecard", "hw:CARD=seeed8micvoicec", 3),
        ("Pro", "Studio Pro", "hw:CARD=Pro,DEV=2", 4),
        ("Pro", "Studio Pro", "hw:CARD=Pro,DEV=10", 4),
    ]

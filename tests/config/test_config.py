import re
from dataclasses import fields
from importlib.util import find_spec

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neckband.config import EXAMPLE, PRESETS, Config, ConfigError, load, parse, render, save

KEY = '"age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"' if find_spec("pyrage") else ""
FULL = re.sub(r"(?m)^# (\w+ = )", r"\1", EXAMPLE.read_text()).replace('"age1..."', KEY)


def test_the_example_shows_every_key_with_a_valid_value():
    assert set(re.findall(r"(?m)^(\w+) = ", FULL)) == {"preset"} | {field.name for field in fields(Config)}
    assert parse(FULL).quiet_hours == ("22:00-07:00",)
    assert load(EXAMPLE) == Config()


@pytest.mark.parametrize(
    "config", [Config(), parse(FULL), Config(device='a"b\\1 é', air=(2,), body=None), Config(**PRESETS["octo"])]
)
def test_a_saved_config_loads_the_same(config, tmp_path):
    save(config, tmp_path / "new" / "config.toml")
    assert load(tmp_path / "new" / "config.toml") == config


def test_a_key_overrides_its_preset():
    config = parse('device = "hw:1"\npreset = "respeaker-6mic"')
    assert (config.device, config.channels, config.idle) == ("hw:1", 8, (6, 7))


def test_a_bom_and_crlf_change_nothing(tmp_path):
    (tmp_path / "config.toml").write_bytes(FULL.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(tmp_path / "config.toml") == parse(FULL)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('metod = "mono"', 'unknown key "metod". Did you mean "method"'),
        ('method = "guide"', 'method: "guide" is not valid. Did you mean "guided"'),
        ('preset = "respeaker"', 'preset: .* Did you mean "respeaker-6mic"'),
        ('tracks = ["self", "ambiant"]', 'tracks: .* Did you mean "ambient"'),
        ("rate = 96000", "rate: .* The nearest is 48000"),
        ('device = ["hw:0", "hw:1"]', "is not one ALSA device"),
        ("body = false", 'body: false is not a slot.* "none"'),
        ("body = -1", 'body: -1 is not a slot.* "none"'),
        ("led = false", "led: .* remove the line"),
        ("rate = 44.1", "Did you mean 44100"),
        ("opus_kbps = 24000", "Did you mean 24[?]"),
        ('format = "S32_LE"', 'Did you mean the key "sample_format"'),
        ('max_gb = "20GB"', "without quotes or a unit"),
        ('method = "none"', "Use one of: guided"),
        ("rate = true", "rate: true is not a whole number"),
        ("body = 4", "body: slot 4 is also in air"),
        ("channels = 4", "channels: .* need 6 slots"),
        ("max_days = 0", "max_days: 0 is not a number above 0"),
        ('quiet_hours = ["10pm-7am"]', "quiet_hours: .* 24-hour clock"),
        ('tracks = ["self"]\nmethod = "mono"', "tracks: only the guided method"),
        ('store = "recordings"', "store: .* starts with"),
        ('sampling = "30 every 12"', "sampling: .* two lengths of time"),
        ('sampling = "12m every 30s"', "sampling: .* 1 s without"),
        ('sampling = "30s every 12m"\ntracks = []', "sampling: there is no audio"),
        ("calibration_db = -26", "calibration_db: .* dB SPL minus"),
        ('led = "../x"', "led: "),
        ("[capture]\nrate = 16000", "has none"),
        ("\nmethod = mono", "`method = mono`.* line 2"),
        ("rate\xa0= 16000", "rate<U.00A0>="),
    ],
)
def test_a_mistake_is_named_with_its_cure(text, message):
    with pytest.raises(ConfigError, match=message):
        parse(text)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("sample_rate sampleRate sampling_rate samplerate Rate rtae fs", "rate"),
        ("sample-format bits bit_depth sampleformat", "sample_format"),
        ("channel num_channels", "channels"),
        ("air_channels mics", "air"),
        ("body_channel nam body_mic", "body"),
        ("path output_dir storage", "store"),
        ("codec fromat", "format"),
        ("bitrate bit_rate opus_bitrate", "opus_kbps"),
        ("max_age retention_days", "max_days"),
        ("max_size", "max_gb"),
        ("encrypt public_key age_key recipient", "age_recipients"),
        ("gain language color", None),
    ],
)
def test_a_wrong_key_is_answered_with_the_one_that_was_meant_or_with_none(typed, meant):
    for key in typed.split():
        with pytest.raises(ConfigError, match=f'Did you mean "{meant}"' if meant else "The keys are listed"):
            parse(f"{key} = 1")


def test_a_secret_key_pasted_by_mistake_is_not_repeated():
    pytest.importorskip("pyrage")
    with pytest.raises(ConfigError, match="not an age public key") as refusal:
        parse('age_recipients = "AGE-SECRET-KEY-1ABC"')
    assert "SECRET" not in str(refusal.value)


def test_a_named_file_must_exist_but_the_default_need_not(tmp_path, monkeypatch):
    monkeypatch.setenv("NECKBAND_CONFIG", str(tmp_path / "absent"))
    for path in None, tmp_path / "absent":
        with pytest.raises(ConfigError, match="absent"):
            load(path)
    monkeypatch.delenv("NECKBAND_CONFIG")
    monkeypatch.setattr("neckband.config.SYSTEM_CONFIG", tmp_path / "absent")
    assert load() == Config()


keys, values = zip(*re.findall(r"(?m)^(\w+) = (.*)$", FULL), strict=True)
oddities = ["nan", "-inf", "[]", "[[1]]", "{a = 1}", "[{1979-05-27 = 07:32:00}]", "1979-05-27", '""', '"\\u0000"']
any_value = st.sampled_from([*values, *oddities, "9" * 5000, "0x" + "f" * 5000, "[" * 5000]) | st.integers().map(str)
any_line = st.builds("{} = {}".format, st.sampled_from(keys), any_value | st.text().map('"{}"'.format))


@settings(max_examples=400, derandomize=True, database=None, deadline=None)
@given(st.lists(any_line, max_size=3).map("\n".join) | st.text())
def test_any_text_loads_or_is_refused_clearly(text):
    try:
        config = parse(text, "my.toml")
    except ConfigError as error:
        assert str(error).startswith("my.toml") and str(error).count("\n") <= 1 and len(str(error)) < 400
    else:
        assert parse(render(config)) == config

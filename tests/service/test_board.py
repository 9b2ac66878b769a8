import pytest

from neckband.service import board


def test_a_board_that_reports_nothing_gives_no_readings(tmp_path, monkeypatch):
    monkeypatch.setattr(board, "SYS", tmp_path)
    assert set(board.readings().values()) == {None}


def test_temperature_throttling_and_battery_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(board, "SYS", tmp_path)
    files = {
        "class/thermal/thermal_zone0/temp": "51540",
        "devices/platform/soc/soc:firmware/get_throttled": "50005",
        "class/power_supply/ac/type": "Mains",
        "class/power_supply/cell/type": "Battery",
        "class/power_supply/cell/capacity": "64",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert board.readings() == {"temperature_c": 51.5, "throttled": True, "battery_percent": 64}


@pytest.mark.parametrize("alarm", [0, 1])
def test_low_voltage_is_read_from_the_raspberry_pis_own_hwmon_sensor(tmp_path, monkeypatch, alarm):
    monkeypatch.setattr(board, "SYS", tmp_path)
    for number, (name, value) in enumerate([("ina219", 1 - alarm), ("rpi_volt", alarm)]):
        (sensor := tmp_path / f"class/hwmon/hwmon{number}").mkdir(parents=True)
        (sensor / "name").write_text(f"{name}\n")
        (sensor / "in0_lcrit_alarm").write_text(f"{value}\n")
    assert board.readings()["throttled"] is bool(alarm)

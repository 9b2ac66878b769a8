"""What the kernel tells of the board. Each reading is None where the board has no such thing."""

from collections.abc import Iterable
from pathlib import Path

from neckband.service.runtime import read_or_empty

SYS = Path("/sys")
THROTTLED_NOW = 0xF  # the Raspberry Pi firmware's bits: low voltage, capped, throttled, soft temperature limit


def first_number(files: Iterable[Path], base: int = 10) -> int | None:
    for file in sorted(files):
        try:
            return int(read_or_empty(file), base)
        except ValueError:
            continue
    return None


def is_throttled() -> bool | None:
    """Current Raspberry Pi kernels tell only of low voltage, through hwmon. Older ones give the firmware's bits."""
    sensors = (sensor for sensor in SYS.glob("class/hwmon/*") if read_or_empty(sensor / "name") == "rpi_volt")
    low_voltage = first_number(sensor / "in0_lcrit_alarm" for sensor in sensors)
    flags = first_number(SYS.glob("devices/platform/soc*/*firmware/get_throttled"), 16)
    return None if low_voltage is flags is None else bool(low_voltage or (flags or 0) & THROTTLED_NOW)


def readings() -> dict[str, float | bool | None]:
    millidegrees = first_number(SYS.glob("class/thermal/thermal_zone*/temp"))
    batteries = (supply for supply in SYS.glob("class/power_supply/*") if read_or_empty(supply / "type") == "Battery")
    return {
        "temperature_c": None if millidegrees is None else round(millidegrees / 1000, 1),
        "throttled": is_throttled(),
        "battery_percent": first_number(battery / "capacity" for battery in batteries),
    }

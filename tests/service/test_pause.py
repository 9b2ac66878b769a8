import time

import pytest

from neckband.config import Config
from neckband.core.errors import NeckbandError
from neckband.service import pause as module
from neckband.service.pause import Pause
from neckband.storage.format.clock import Clock

NOON = time.mktime((2026, 6, 10, 12, 0, 0, 0, 0, -1))


class World:
    def __init__(self, folder):
        self.folder, self.uptime, self.boot_utc, self.sure = folder, 0.0, NOON, True

    def start(self, **settings):
        return Pause(Config(store=self.folder, **settings), lambda: Clock(self.boot_utc, self.sure))

    def reboot(self, after, sure):
        self.boot_utc += self.uptime + after
        self.uptime, self.sure = 0.0, sure

    def run(self, pause, seconds):
        """The cause that then holds."""
        for _ in range(seconds // 2):
            self.uptime += 2
            pause.tick()
            cause = pause.cause(self.uptime - 0.25)
        return cause


@pytest.fixture
def world(tmp_path, monkeypatch):
    world = World(tmp_path)
    monkeypatch.setattr(module, "boot_seconds", lambda: world.uptime)
    return world


def test_a_timed_pause_ends_by_itself_whatever_the_clock_does(world):
    pause = world.start()
    pause.begin(1200)
    world.boot_utc += 86400
    assert world.run(pause, 1198) == "paused"
    assert world.run(pause, 4) is None
    assert world.start().reason() is None


def test_sound_captured_during_a_pause_is_not_stored_after_it(world):
    pause = world.start()
    pause.begin(None)
    world.uptime = 100
    pause.finish()
    assert pause.cause(99.9) == "paused" and pause.cause(100) is None


@pytest.mark.parametrize(("off", "reason"), [(300, "for another 15 min"), (3600, None)])
def test_with_a_sure_clock_time_switched_off_counts(world, off, reason):
    world.start().begin(1200)
    world.reboot(off, sure=True)
    assert world.start().reason() == reason


def test_with_an_unsure_clock_a_timed_pause_counts_running_time(world):
    pause = world.start()
    pause.begin(1200)
    world.run(pause, 620)
    world.reboot(86400, sure=False)
    pause = world.start()
    assert pause.reason() == "for another 10 min of running time: the clock is unsure"
    assert world.run(pause, 100) == "paused"
    world.sure = True
    assert world.run(pause, 4) is None


@pytest.mark.parametrize("seconds", [None, 600])
def test_a_pause_holds_when_the_store_moves(world, seconds):
    world.start().begin(seconds)
    world.folder /= "elsewhere"
    pause = world.start()
    assert pause.cause(0) == "paused"
    pause.finish()
    assert world.start().cause(0) is None


def test_a_pause_saved_in_the_store_alone_holds_when_the_store_moves(world):
    (world.folder / "pause.json").write_text("{}")
    world.start()
    world.folder /= "elsewhere"
    assert world.start().cause(0) == "paused"


def test_a_damaged_pause_file_means_paused(world):
    (world.folder / "pause.json").write_text('{"seconds_l')
    assert world.start().cause(0) == "paused"


def test_a_pause_holds_even_if_it_cannot_be_saved(world, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", "/dev/null")
    world.folder /= "gone"
    pause = world.start()
    with pytest.raises(NeckbandError, match="cannot be written"):
        pause.begin(None)
    assert pause.cause(0) == "paused"


@pytest.mark.parametrize(("hour", "quiet"), [(12, False), (13, True), (14, False), (22, True), (30, True), (31, False)])
def test_quiet_hours_follow_local_time_and_cross_midnight(world, hour, quiet):
    world.uptime = (hour - 12) * 3600
    pause = world.start(quiet_hours=("13:00-14:00", "22:00-7:00"))
    assert pause.cause(world.uptime) == ("quiet-hours" if quiet else None)


def test_with_an_unsure_clock_quiet_hours_mean_paused(world):
    world.sure = False
    pause = world.start(quiet_hours=("22:00-07:00",))
    assert pause.cause(0) == "quiet-hours" and "clock is unsure" in pause.reason()
    world.sure = True
    assert world.run(pause, 4) is None


def test_a_clock_that_was_set_stays_sure_without_the_network_until_it_moves(world):
    pause = world.start(quiet_hours=("22:00-07:00",))
    world.sure = False
    assert world.run(pause, 4) is None
    restarted = world.start(quiet_hours=("22:00-07:00",))
    assert world.run(restarted, 4) is None
    world.reboot(10, sure=False)
    assert world.start(quiet_hours=("22:00-07:00",)).cause(0) == "quiet-hours"


def test_quiet_hours_follow_a_change_of_time_zone(world):
    world.boot_utc = 1_800_014_400  # 12:00 UTC
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC0")
        time.tzset()
        pause = world.start(quiet_hours=("22:00-07:00",))
        causes = [world.run(pause, 2)]
        patch.setenv("TZ", "EAST-11")
        causes.append(world.run(pause, 2))
    time.tzset()
    assert causes == [None, "quiet-hours"]

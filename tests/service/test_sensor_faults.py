"""The recorder with a body sensor that stops hearing the wearer."""

import numpy as np

from tests.separation.streams import RATE, with_sensor_fault
from tests.service.rig import Service


def test_with_ambient_alone_a_sensor_off_the_skin_is_a_privacy_gap_until_it_recovers(tmp_path, scene):
    (first, _), (second, _), (third, last) = scene.turns
    mix = with_sensor_fault(scene.mix, "off-skin", second - RATE, third - RATE)
    with Service(tmp_path, mix, 'tracks = ["ambient"]', args=["--seconds", len(mix) // RATE], speed=0) as service:
        service.wait()
        (gap,), stored = service.gaps(), service.export()["ambient"]
    assert gap["cause"] == "privacy" and "does not hear the wearer" in service.log
    assert not stored[second + 3 * RATE : third - RATE].any()
    assert np.count_nonzero(stored[:first]) > first / 2 and np.count_nonzero(stored[last:]) > len(stored[last:]) / 2


def test_status_and_the_record_name_a_humming_sensor(tmp_path, scene):
    with Service(tmp_path, with_sensor_fault(scene.mix, "hum", 0), speed=4) as service:
        status = service.wait_for(lambda status: "does not hear the wearer" in status["method"]["why"])
        assert (status["health"], status["method"]["used"]) == ("degraded", "guided")
        assert status["method"]["why"] in status["problems"] and status["channels"][-1]["health"] != "ok"
        service.stop()
    assert any(status["method"]["why"] in record.read_text() for record in service.store.rglob("record.json"))

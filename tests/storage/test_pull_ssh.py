import shutil

import pytest

from tests.storage.rig import RATE, Recording, assert_accounted_for, gaps, report
from tests.storage.sshd import SSHD, sshd

pytestmark = pytest.mark.skipif(not (SSHD and shutil.which("rsync")), reason="needs sshd and rsync")


def test_the_store_of_a_hosts_config_is_pulled_and_freed_whatever_its_path(cli, tmp_path, out):
    store, archive = tmp_path / "it's a; $(store)", tmp_path / "my: archive"
    (config := tmp_path / "config.toml").write_text(f'store = "{store}"')
    Recording(store, name="anna").record(9).close()
    with sshd(tmp_path / "sshd", {"NECKBAND_CONFIG": config}) as (ssh, _):
        assert report(cli, "pull", "band:", archive, "--free", "--ssh", ssh)["freed"] == 3
        assert "same store" in cli("pull", f"band:{archive}/anna", archive, "--free", "--ssh", ssh).err
    assert {cause for cause, _ in gaps(store)} == {"moved"}
    assert assert_accounted_for(cli, archive / "anna", out, 9 * RATE) == []
    gone = cli("pull", f"band:{store}", archive, "--ssh", ssh)
    assert (gone.code, "Connection refused" in gone.err) == (1, True)

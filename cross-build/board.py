"""An emulated Cortex-A53 board with 512 MB, reached over SSH on this machine's loopback address."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PATIENCE_SECONDS = 900
# The board's clock advances 2 ns an instruction, as a 1 GHz core at half an instruction a cycle would run.
# So deadlines on the board mean the same however slow or busy this machine is.
CLOCK = "shift=1"


@dataclass(frozen=True)
class Board:
    """A running board. Its sound card is ALSA's loopback, and its LEDs are a keyboard's."""

    image: Path
    port: int
    emulator: subprocess.Popen[bytes]

    def ssh(self, command: str) -> list[str]:
        options = [f"UserKnownHostsFile={self.image}/known_hosts", "HostKeyAlias=board", "BatchMode=yes"]
        options += [f"IdentityFile={self.image}/key", "IdentitiesOnly=yes", f"Port={self.port}", "ConnectTimeout=60"]
        return ["ssh", "-F", "none", *(f"-o{option}" for option in options), "maker@127.0.0.1", command]

    def attempt(self, command: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(self.ssh(command), input=stdin, capture_output=True, timeout=PATIENCE_SECONDS)

    def run(self, command: str) -> str:
        """Shows the command and what it prints, which is returned. It must succeed."""
        print(f"board$ {command}", flush=True)
        result = self.attempt(command)
        print((result.stdout + result.stderr).decode(), end="", flush=True)
        if result.returncode:
            raise SystemExit(f"error: that command gave exit code {result.returncode}.")
        return result.stdout.decode()

    def read(self, command: str) -> bytes:
        result = self.attempt(command)
        if result.returncode:
            raise SystemExit(f"error: `{command}` failed on the board: {result.stderr.decode()}")
        return result.stdout

    def write(self, name: str, content: bytes) -> None:
        self.attempt(f"cat >{name}", content).check_returncode()

    def wait_for(self, command: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (result := self.attempt(command)).returncode:
            if self.emulator.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"error: `{command}` never succeeded: {(result.stdout + result.stderr).decode()}")
            time.sleep(2)

    def cut_power(self) -> None:
        """Whatever the board's kernel has not yet written is lost."""
        self.emulator.kill()
        self.emulator.wait()


@contextmanager
def booted(image: Path, disk: Path) -> Iterator[Board]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = {
        "-machine": "virt",
        "-cpu": "cortex-a53",
        "-m": "512",
        "-icount": CLOCK,
        "-global": "virtio-mmio.force-legacy=false",  # the keyboard has no legacy form
        "-display": "none",
        "-serial": f"file:{disk.with_name('console.log')}",
        "-kernel": image / "kernel",
        "-initrd": image / "initrd",
        "-append": "net.ifnames=0 quiet cgroup_disable=memory",  # as a Raspberry Pi boots
        "-drive": f"if=none,id=card,format=raw,file={disk}",
        "-netdev": f"user,id=network,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22",
    }
    devices = ["virtio-blk-device,drive=card", "virtio-net-device,netdev=network", "virtio-keyboard-device"]
    pairs = [*options.items(), *(("-device", device) for device in devices)]
    command = ["qemu-system-aarch64", *(word for pair in pairs for word in pair)]
    board = Board(image, port, subprocess.Popen(command, stdin=subprocess.DEVNULL))
    try:
        board.wait_for("systemctl is-active multi-user.target && sudo udevadm settle")
        yield board
    finally:
        board.cut_power()

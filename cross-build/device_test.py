"""A board's life, as its owner would lead it over SSH. Run it through cross-build/device-test."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
from board import Board, booted
from sound import as_eight_slots

RATE = 16000
CUT_AFTER_SECONDS = 72  # past the first segment, so that there is a closed one and an open one
MOST_LOST_SECONDS = 5
POLL_SECONDS = 0.1
CARD = "hw:CARD=Loopback,DEV=1"
CARD_STATE = "/proc/asound/Loopback/pcm1c/sub0/status"
CONFIG = "/etc/neckband/config.toml"
STORE = "/var/lib/neckband"
CLOSED_AUDIO = "*.flac"
MOST_MEGABYTES = 70
STICK = "/mnt/stick"
STICK_OPTIONS = "loop,uid=neckband,gid=neckband,umask=007"


def expect(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"error: it does not hold that {claim}.")
    print(f"ok: {claim}", flush=True)


def recording(board: Board) -> bool:
    return board.attempt("systemctl is-active neckband").returncode == 0


def checksums(board: Board, pattern: str) -> set[bytes]:
    return set(board.read(f"sudo find {STORE} -type f -name '{pattern}' -exec sha256sum {{}} +").splitlines())


def install(board: Board, package: Path) -> None:
    expect(not board.read("command -v gcc cc pip pip3; true"), "the board has no compiler and no pip")
    expect(board.read("ls /sys/class/leds"), "its LEDs are there before the package's rule is")
    board.write("first.deb", package.read_bytes())
    board.run("sudo dpkg --install first.deb")
    expect(board.run(f"stat -c '%U %G %a' {STORE}") == "neckband neckband 2770\n", "the store is private")
    board.run("sudo systemctl start neckband")
    expect(not recording(board) and not checksums(board, "*"), "nothing is recorded before setup")


def service_memory(board: Board, field: str) -> float:
    """In MB."""
    line = board.read(f"grep {field} /proc/$(systemctl show -P MainPID neckband)/status")
    return int(line.split()[1]) * 1024 / 1e6


def restart_with(board: Board, **settings: object) -> None:
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in {"device": CARD, **settings}.items()]
    board.write("config.toml", "".join(lines).encode())
    board.run(f"cat config.toml && sudo cp config.toml {CONFIG} && sudo systemctl restart neckband")


def play(board: Board, scene: np.ndarray, rate: int = RATE) -> None:
    """In a loop, into the other end of the card, as microphones that are never silent."""
    board.write("scene.raw", scene.tobytes())
    form = f"-f S{8 * scene.itemsize}_LE -c {scene.shape[1]} -r {rate}"
    player = f"aplay -q -D hw:Loopback,0 -t raw {form} --buffer-time 4000000"
    board.run(f"sudo systemd-run -q --same-dir -p Nice=-15 sh -c 'while cat scene.raw; do :; done | {player}'")
    board.wait_for("grep -q RUNNING /proc/asound/Loopback/pcm0p/sub0/status")


def set_up(board: Board, scene_file: Path) -> None:
    board.write("scene.flac", scene_file.read_bytes())
    led = board.read("ls /sys/class/leds | grep capslock").decode().strip()
    board.run(f"""echo 'led = "{led}"' | sudo tee {CONFIG}""")
    board.run(f"sudo neckband setup --device {CARD} --file scene.flac")
    expect(recording(board), "setup starts the service")
    board.run("sleep 12 && neckband status && neckband doctor")  # with no sudo: setup has added us to the group
    status = json.loads(board.read("neckband status --json"))
    expect(status["method"]["used"] == "guided", f"the guided method keeps up (load {status['load']:.2f})")
    expect(status["overruns"] == status["gaps"] == 0, "status and doctor cost no sample")
    expect(service_memory(board, "VmLck") >= service_memory(board, "VmRSS"), "its memory is locked against swap")
    expect(board.read(f"cat /sys/class/leds/{led}/brightness") == b"1\n", "the LED is lit, with no reboot")


def cut_power(board: Board) -> int:
    """Returns the most samples that the card can have captured, by its driver's own count."""
    watch = board.ssh(f"while grep hw_ptr {CARD_STATE}; do sleep {POLL_SECONDS}; done")
    with subprocess.Popen(watch, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as watcher:
        captured = 0
        for line in watcher.stdout:  # goes on to the last line that left the board
            captured = int(line.split()[-1])
            if captured > CUT_AFTER_SECONDS * RATE:
                board.cut_power()
    expect(board.emulator.poll(), f"the power was cut {captured / RATE:.1f} s into the recording")
    return captured + round(2 * POLL_SECONDS * RATE)


def check_recording(board: Board, scene: np.ndarray, captured: int, boot_id: str) -> None:
    board.wait_for("systemctl is-active neckband")
    board.run("neckband verify && neckband list")
    segments = json.loads(board.read("neckband list --json"))["segments"]
    last = max(segment["sequence"] for segment in segments if segment["boot_id"] == boot_id and not segment["gaps"])
    board.run(f"neckband export --to {last} -o out")
    voice, ambient = (
        soundfile.read(io.BytesIO(board.read(f"cat out/{track}.flac")), dtype="int16")[0].astype(int)
        for track in ("self", "ambient")
    )
    lost = (captured - len(voice)) / RATE
    expect(0 <= lost <= MOST_LOST_SECONDS, f"the power cut lost {MOST_LOST_SECONDS} s or less (at most {lost:.2f} s)")

    heard, played = voice + ambient, scene[:, 0]
    start = np.tile(played, 2).tobytes().find(heard[:RATE].astype(played.dtype).tobytes()) // played.itemsize
    exact = np.array_equal(heard, np.resize(np.roll(played, -start), len(heard)))
    expect(exact, f"the tracks sum to what was played, in all {len(heard)} samples")
    turns = len(board.read("cat out/speech.txt").splitlines())
    expect(turns and voice.any() and not voice.all(), f"the self track holds the wearer's turns ({turns})")


def record_on_exfat(board: Board) -> None:
    """Opus at 16 kHz from the 48 kHz card, onto a disk that is mounted after the service has started."""
    board.run(f"truncate -s 900M stick && /sbin/mkfs.exfat stick >/dev/null && sudo mkdir -p {STICK}")
    board.run(f'echo "$PWD/stick {STICK} exfat nofail,noauto,{STICK_OPTIONS} 0 0" | sudo tee -a /etc/fstab')
    restart_with(board, store=f"{STICK}/neckband", rate=RATE, format="opus", segment_seconds=5)
    board.run(f"! neckband status && sudo mount {STICK}")
    board.wait_for(f"test $(find {STICK} -name ambient.opus | wc -l) -ge 3")
    card = json.loads(board.read("neckband status --json"))["card"]
    expect((card["rate"], card["track_rate"]) == (3 * RATE, RATE), "a 48 kHz card gives 16 kHz Opus on exFAT")
    board.run("neckband delete --from -4s --yes && sudo systemctl stop neckband")
    board.run(f"neckband verify && neckband list && neckband export -o {STICK}/out")
    board.run(f"neckband pull {STORE} {STICK}/archive && neckband pull {STORE} {STICK}/archive")
    board.run(f"neckband verify --store {STICK}/archive/*")


def record_at_48_khz(board: Board) -> None:
    closed = len(checksums(board, CLOSED_AUDIO))
    restart_with(board)
    board.wait_for(f"sleep 5; test $(find {STORE} -name '{CLOSED_AUDIO}' -not -path '*/open/*' | wc -l) -gt {closed}")
    peak = service_memory(board, "VmHWM")
    board.run("neckband status")
    expect(peak <= MOST_MEGABYTES, f"a whole segment at 48 kHz takes {MOST_MEGABYTES} MB or less ({peak:.1f} MB)")


def upgrade(board: Board, package: Path) -> None:
    def service_pid() -> bytes:
        return board.read("systemctl show -P MainPID neckband")

    board.run(f"echo '# edited by its owner' | sudo tee -a {CONFIG}")
    config, audio, pid = board.read(f"cat {CONFIG}"), checksums(board, CLOSED_AUDIO), service_pid()
    board.write("next.deb", package.read_bytes())
    board.run("sudo dpkg --install next.deb")
    expect(recording(board) and service_pid() != pid, "an upgrade restarts the service")
    expect(board.read(f"cat {CONFIG}") == config, "an upgrade keeps the config")
    expect(audio and audio <= checksums(board, CLOSED_AUDIO), "an upgrade keeps the recordings")
    board.run("sudo systemctl stop neckband && neckband verify && sudo systemctl start neckband")


def remove(board: Board) -> None:
    audio = checksums(board, CLOSED_AUDIO)
    board.run(f"sudo dpkg --remove neckband && test -e {CONFIG} && test ! -e /usr/lib/neckband")
    expect(not recording(board), "removal stops the service")
    expect(audio <= checksums(board, CLOSED_AUDIO), "removal leaves the recordings")
    store = checksums(board, "*")
    board.run("sudo dpkg --purge neckband && test ! -e /etc/neckband")
    expect(checksums(board, "*") == store, "even purging leaves the recordings")


def main(image: Path, folder: Path, scene_file: Path) -> None:
    scene, _ = soundfile.read(scene_file, dtype="int16")
    with booted(image, folder / "disk") as board:
        install(board, folder / "first.deb")
        play(board, scene)
        set_up(board, scene_file)
        boot_id = board.read("cat /proc/sys/kernel/random/boot_id").decode().strip()
        captured = cut_power(board)
    with booted(image, folder / "disk") as board:
        check_recording(board, scene, captured, boot_id)
        board.run("sudo systemctl stop neckband")  # it would hold the loopback at 16 kHz
        play(board, as_eight_slots(scene[4 * RATE : 12 * RATE]), 3 * RATE)
        record_on_exfat(board)
        record_at_48_khz(board)
        upgrade(board, folder / "next.deb")
        remove(board)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

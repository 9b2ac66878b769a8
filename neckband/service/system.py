"""What the recorder asks of the kernel and of systemd."""

import contextlib
import ctypes
import os
import resource
import socket

CAPTURE_PRIORITY = 20  # SCHED_FIFO; below the kernel's interrupt threads at 50
PR_SET_DUMPABLE, PR_SET_THP_DISABLE = 4, 41
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
LARGE_BYTES = 1 << 20  # more than any array of one block, and less than a segment's files
MCL_CURRENT, MCL_FUTURE, MCL_ONFAULT = 1, 2, 4


def notify(message: str) -> None:
    """sd_notify(3). Does nothing outside systemd."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link, contextlib.suppress(OSError):
            link.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)


def hurry_this_thread() -> None:
    with contextlib.suppress(OSError):  # allowed by the unit's LimitRTPRIO
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(CAPTURE_PRIORITY))


def keep_memory_small() -> None:
    """Turns off huge pages and glibc's heap for each thread, and makes glibc give back a closed segment's memory."""
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    if hasattr(libc, "mallopt"):  # musl has none
        libc.mallopt(M_ARENA_MAX, 1)
        libc.mallopt(M_MMAP_THRESHOLD, LARGE_BYTES)
        libc.mallopt(M_TRIM_THRESHOLD, 4 * LARGE_BYTES)


def forbid_core_dumps() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def keep_memory_private() -> bool:
    """Keeps audio out of swap, and out of dump handlers that ignore the size limit. False if it may be swapped."""
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_DUMPABLE, *[ctypes.c_ulong(0)] * 4)
    try:
        # Under a finite limit, locking would make some later allocation fail.
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY,) * 2)
    except (OSError, ValueError):
        return False
    return bool(libc.mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0)

"""On the Cortex-A53: counts and estimates.

`cross-build/budget` plays the built-in scene through ALSA into the aarch64 build of `neckband record`, under QEMU, and
counts the instructions of all its threads: capture, health checks, separation, encoding and Python. Linux's own work is
not counted. The card has six channels of 16 bits at 16 kHz, or eight slots of 32 bits at 48 kHz. A block is 256 ms.
[How it counts](arm.md#the-instruction-budget).

The instructions are counts. **Cycles and loads are estimates, and none has been checked on a board.** The kernels'
cycles come from llvm-mca's model of the A53, with no cache misses. Other code is taken at two cycles an instruction.
`cross-build/budget CASE --profile` lists each kernel's share.
"""

import json
import subprocess
import tempfile
from typing import Any

from benchmarks.bench import DOCS, Bench, table

OTHER_CYCLES = 2  # for each instruction outside the kernels
CORE_MEGAHERTZ = 1000
LABELS = {
    "guided": "guided",
    "guided-opus": "guided, Opus",
    "guided-resampled": "guided, 48 kHz card, 16 kHz tracks",
    "guided-48k": "guided, 48 kHz card and tracks",
    "ilrma": "ilrma, float",
    "ilrma-fixed": "ilrma, fixed",
    "mono": "mono, float",
    "mono-fixed": "mono, fixed",
}
PARTS = {
    "Kernels": "kernels",
    "FFT": "NumPy FFT",
    "NumPy": "NumPy",
    "Resampler": "soxr_ext",
    "FLAC": "libsndfile",
    "Opus": "libopus",
    "Python": "python3",
}

Case = dict[str, Any]


def kernel_cycles(case: Case) -> float:
    return sum(kernel["cycles"] for kernel in case["kernels"])


def cycles(case: Case) -> float:
    return kernel_cycles(case) + OTHER_CYCLES * (case["speaking"] - case["libraries"]["kernels"])


def against_limit(case: Case, name: str, digits: int) -> str:
    limit = case["limits"].get(name)
    return f"{case[name]:.{digits}f}" + (f" ({limit})" if limit else "")


def totals(cases: dict[str, Case]) -> str:
    header = ["", "Speaking", "Silent", "Worst block ÷ speaking mean", "Estimated load at 1 GHz, speaking"]
    rows = [
        [
            label,
            *(against_limit(cases[name], key, 1) for key in ("speaking", "silent")),
            against_limit(cases[name], "worst_block", 2),
            f"{cycles(cases[name]) / CORE_MEGAHERTZ:.0%}",
        ]
        for name, label in LABELS.items()
    ]
    return table(header, rows)


def shares(cases: dict[str, Case]) -> str:
    rows = []
    for name, label in LABELS.items():
        counts = [cases[name]["libraries"].get(library, 0) for library in PARTS.values()]
        rows.append([label, *(f"{count:.1f}" for count in [*counts, cases[name]["speaking"] - sum(counts)])])
    return table(["", *PARTS, "Other"], rows)


def verdict(cases: dict[str, Case], method: str) -> str:
    floating, fixed = cases[method], cases[f"{method}-fixed"]
    cheaper = "Float" if cycles(floating) < cycles(fixed) else "Fixed point"
    return (
        f"- **{cheaper} is cheaper for {method}.** Fixed point takes {fixed['speaking'] / floating['speaking']:.2f} "
        f"times the instructions and an estimated {cycles(fixed) / cycles(floating):.2f} times the cycles."
    )


def report(bench: Bench) -> str:
    with tempfile.NamedTemporaryFile("r") as figures:
        # A case over its budget fails the command, and belongs in the table all the more.
        subprocess.run([DOCS.parent / "cross-build/budget", "--all", "--json", figures.name], check=False)
        cases = json.load(figures)
    parts = [
        "Millions of instructions for each second of audio, with the limits that CI holds in brackets:",
        totals(cases),
        "\n".join(verdict(cases, method) for method in ("ilrma", "mono")),
        "Where they go while the wearer speaks:",
        shares(cases),
    ]
    return "\n\n".join(parts)

"""docs/benchmarks.md: an introduction, then each section as it was last measured."""

import fcntl
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"

# The modules that have a `report(bench)`, in the order of the page.
TOPICS = {
    "Beside the peers": ["side_by_side", "speed"],
    "Guided": [
        "guided_quality",
        "guided_life",
        "guided_sensor",
        "guided_robustness",
        "guided_ablation",
        "crossover",
    ],
    "ILRMA": ["ilrma_quality"],
    "Mono": ["mono", "ladder"],
    "The papers": ["first_paper", "second_paper"],
    "Files and interfaces": ["files", "interfaces", "setup_body"],
    "The recorder and store": [
        "endurance",
        "resampling",
        "store_size",
        "opus",
        "store_crashes",
        "store_year",
        "store_pull",
    ],
    "Measures and reports": ["measures", "report_accuracy", "report_speed"],
    "Transcripts": ["transcripts", "search"],
    "ARM": ["arm"],
}
SECTIONS = [name for names in TOPICS.values() for name in names]

INTRODUCTION = """\
# Benchmarks

One command measures everything on this page, peers included, and rewrites it. Allow an hour or more. `AUDIO` is a
[folder of voices and noises](training-data.md#the-audio-folder).

```sh
scripts/install benchmarks time strace asterisk-moh-opsound-wav
.venv/bin/python -m benchmarks --audio AUDIO        # name sections to run only those; --help lists them
```

Rendered scenes and the slowest separations are kept in `build/benchmarks`. Delete it to make them again.

- **Hardware:** {machine}. Times are CPU time on one thread unless they say otherwise.
  The machine was busy with other work, so a time may be off by a third or more.
- **The scenes are partly modelled.** The voices, body signals and noises are real recordings. The rooms, the neckband's
  acoustics and the leak into the body sensor are simulated. No real neckband has been measured.
- **ARM figures are QEMU instruction counts, or estimates from them.** None comes from a board.

| Topic | Sections |
| --- | --- |
{contents}"""


def machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return (
        f"{os.cpu_count()} {platform.machine()} cores{f' ({model[1]})' if model else ''}, "
        f"with Python {platform.python_version()} and NumPy {version('numpy')}"
    )


def link(section: str) -> str:
    title = section.partition("\n")[0].removeprefix("## ")
    anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
    return f"[{title}](#{anchor})"


def rewrite(measured: dict[str, str]) -> None:
    """Replaces these sections, and keeps the others."""
    with PAGE.open("r+") as page:
        fcntl.flock(page, fcntl.LOCK_EX)  # sections may be measured side by side
        _, *parts = re.split(r"(?m)^<!-- (\w+) -->\n", page.read())
        sections = dict(zip(parts[::2], parts[1::2], strict=True)) | measured
        contents = "\n".join(
            f"| {topic} | {'; '.join(link(sections[name]) for name in names if name in sections)} |"
            for topic, names in TOPICS.items()
        )
        texts = (f"<!-- {name} -->\n{sections[name].strip()}" for name in SECTIONS if name in sections)
        page.seek(0)
        page.write("\n\n".join([INTRODUCTION.format(machine=machine(), contents=contents), *texts]) + "\n")
        page.truncate()

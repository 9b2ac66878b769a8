"""Fails unless each kernel in an ARM wheel does its arithmetic on NEON vectors: neon.py OBJDUMP WHEEL.

The compiler falls back to scalar code without a word, and the tests would pass all the same.
"""

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

# Arithmetic only, in aarch64's spelling and then armhf's: a compiler also clears and copies memory with vectors.
VECTOR = re.compile(
    r"\t(\w*m(ul|la|ls)|f(add|sub|max|min|abs|cm|ac))\w*\tv\d+\.\d+[hsd],"
    r"|\tv(\w*(mul|ml[as]|fm[as])\w*\.\w+|(add|sub|max|min|abs|a?c[gl][et])\.f32)\tq\d"
)
SCALAR = re.compile(r"\t(fn?m(ul|add|sub)|fadd|fsub|vn?(mul|ml[as]|fn?m[as]|add|sub)\.f32)\ts\d")
LANES = 4


def functions(objdump: str, module: Path) -> dict[str, str]:
    listing = subprocess.check_output([objdump, "-d", "--no-show-raw-insn", module], text=True)
    return dict(re.findall(r"(?m)^\w+ <(.+)>:\n((?:.+\n)*)", listing))


def with_callees(name: str, code: dict[str, str]) -> str:
    reached, waiting = set(), [name]
    while waiting:
        if (function := waiting.pop()) in code and function not in reached:
            reached.add(function)
            waiting += re.findall(r"<([\w.]+)>", code[function])
    return "".join(code[function] for function in reached)


def main(objdump: str, wheel: str) -> None:
    counts = {}
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
        for module in Path(folder).glob("neckband/dsp/*.so"):
            code = functions(objdump, module)
            for name in code:
                if name.endswith("_base") and "pyx" not in name.lower():  # see cext/dispatch.h
                    text = with_callees(name, code)
                    kernel = f"{module.name.partition('.')[0]}.{name}"
                    counts[kernel] = len(VECTOR.findall(text)), len(SCALAR.findall(text))
    scalar = [
        f"{name} ({vectors} vector and {scalars} scalar operations)"
        for name, (vectors, scalars) in counts.items()
        if LANES * vectors <= scalars  # a loop's last few samples may be scalar, but not most of its work
    ]
    if scalar or not counts:
        sys.exit(f"error: kernels without NEON in {Path(wheel).name}: {', '.join(scalar) or 'found no kernel at all'}")
    print(f"{Path(wheel).name}: all {len(counts)} kernels use NEON")


if __name__ == "__main__":
    main(*sys.argv[1:])

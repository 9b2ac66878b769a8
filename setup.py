"""Builds each cext/NAME.pyx, with the SIMD loops in cext/NAME.c, as neckband.dsp._NAME."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CEXT = Path("cext")
# -fno-wrapv undoes Python's own flag, which slows loops and hides signed overflow from UBSan.
KERNEL_FLAGS = [
    "-O3",
    "-g0",
    "-std=gnu11",
    "-fno-wrapv",
    "-fno-math-errno",
    "-ffp-contract=fast",
    "-fvisibility=hidden",
    "-Wall",
]
WITH_WIDE_KERNELS = ("ilrma", "ilrma_fixed", "network")
OVERRIDES = os.environ.get("KERNEL_CFLAGS", "").split()  # CFLAGS come first, and so cannot change -O3


def instruction_sets(module: str) -> dict[str, list[str]]:
    """Compiler flags for each copy of the kernels. cext/dispatch.h picks a copy at import."""
    platform = sysconfig.get_platform()
    if platform.endswith("x86_64"):
        wide = {"avx512": ["-mavx512f", "-mavx512cd", "-mavx512dq", "-mavx512vl", "-mfma"]}
        return {"base": [], "avx2": ["-mavx2", "-mfma"]} | (wide if module in WITH_WIDE_KERNELS else {})
    if "-arm" in platform and not platform.endswith("arm64"):
        # 32-bit NEON is not IEEE 754, so without the last flag GCC silently emits scalar code.
        return {"base": ["-march=armv8-a", "-mfpu=neon-fp-armv8", "-mtune=cortex-a53", "-funsafe-math-optimizations"]}
    if platform.endswith("aarch64"):
        # The Cortex-A53 runs in order. With registers renamed, GCC can interleave more of the independent work.
        return {"base": ["-mtune=cortex-a53", "-frename-registers"]}
    return {"base": []}


class BuildKernels(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extension(self, ext: Extension) -> None:
        stem = ext.name.rpartition("._")[2]
        loops = str(CEXT / f"{stem}.c")
        # Not given to cythonize, which would copy NAME.c over the C that it generates.
        ext.depends += [loops, *map(str, CEXT.glob("*.h")), "setup.py"]
        module = Path(self.get_ext_fullpath(ext.name))
        changed = max(Path(file).stat().st_mtime for file in ext.sources + ext.depends)
        if not self.force and module.exists() and module.stat().st_mtime > changed:
            return
        for name, flags in instruction_sets(stem).items():
            ext.extra_objects += self.compiler.compile(
                [loops], f"{self.build_temp}/{name}", [("ISA", name)], extra_postargs=KERNEL_FLAGS + flags + OVERRIDES
            )
        super().build_extension(ext)


extensions = [
    Extension(
        f"neckband.dsp._{source.stem}",
        [str(source)],
        include_dirs=[str(CEXT)],
        extra_compile_args=["-O1", "-g0"],  # only glue: build it quickly
    )
    for source in sorted(CEXT.glob("*.pyx"))
]
setup(
    ext_modules=cythonize(extensions, build_dir="build/cython", include_path=[str(CEXT)], language_level=3),
    cmdclass={"build_ext": BuildKernels},
)

"""python -m benchmarks.peer_command ilrma|fastmnmf2 MIX OUT

A separator from pyroomacoustics as a whole command: it reads a scene and writes the wearer's voice at the reference.
"""

import sys

import numpy as np
import pyroomacoustics
import soundfile

from neckband.dsp.stft import Analysis, Synthesis

FRAME, HOP = 1024, 256
ILRMA_ITERATIONS, ILRMA_BASES = 100, 10


def ilrma(spectra: np.ndarray) -> np.ndarray:
    """In complex64, in which it is fastest."""
    sources = pyroomacoustics.bss.ilrma(spectra, n_iter=ILRMA_ITERATIONS, n_components=ILRMA_BASES, proj_back=False)
    # Least squares gives each source's path to each microphone, as (bin, source, channel).
    power = np.sum(np.abs(sources) ** 2, axis=0)[..., None]
    paths = np.einsum("tfs,tfc->fsc", sources.conj(), spectra) / power
    wearer = np.sum(np.abs(paths) ** 2 * power, axis=0)[:, -1].argmax()
    return sources[..., wearer] * paths[:, wearer, 0]


def fastmnmf2(spectra: np.ndarray) -> np.ndarray:
    images = pyroomacoustics.bss.fastmnmf2(spectra.astype(complex), n_src=3, n_iter=50, n_components=8, mic_index="all")
    return images[0, :, :, np.sum(np.abs(images[-1]) ** 2, axis=(0, 1)).argmax()]


def main(name: str, source: str, target: str) -> None:
    mix, rate = soundfile.read(source, dtype="float32")
    lag = FRAME - HOP
    spectra = Analysis(mix.shape[1], FRAME, HOP)(np.pad(mix.T, ((0, 0), (0, lag + -len(mix) % HOP))))
    np.random.seed(0)
    wearer = {"ilrma": ilrma, "fastmnmf2": fastmnmf2}[name](spectra.transpose(1, 2, 0).copy())
    soundfile.write(target, Synthesis(1, FRAME, HOP)(wearer[None])[0, lag:][: len(mix)], rate, "FLOAT")


if __name__ == "__main__":
    main(*sys.argv[1:])

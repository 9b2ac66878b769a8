"""ILRMA over a whole recording, as the paper runs it."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neckband.core.arrays import Flags, Floats
from neckband.core.errors import NeckbandError
from neckband.core.options import Arithmetic
from neckband.dsp.demixing import Demixer
from neckband.dsp.ilrma_arithmetic import ARITHMETIC, Numbers
from neckband.dsp.stft import Synthesis
from neckband.dsp.tiles import TILE
from neckband.separation.ilrma.fit import first_demixer, first_model, iterate
from neckband.separation.ilrma.frames import Framer, ScaledFrames
from neckband.separation.ilrma.options import DEFAULTS, IlrmaOptions
from neckband.separation.ilrma.plan import Plan, make_plan
from neckband.separation.ilrma.wearer import ENDS, TurnHolder, loudness, voices, wearer_shares

CHUNK_SAMPLES = 1 << 15  # of frames transformed at once, which then stay in the cache
MEMORY_SHARE = 0.75  # of the machine's memory

Progress = Callable[[float], None]


class WholeEstimate(NamedTuple):
    """The wearer's voice and turns in a whole recording."""

    voices: Floats  # (air channel, sample): the wearer as each air microphone hears them
    speaking: Flags


def separate_whole(
    samples: Floats,
    rate: int,
    *,
    body: bool,
    options: IlrmaOptions = DEFAULTS,
    arithmetic: Arithmetic = "float",
    progress: Progress | None = None,
    microphones: int | None = None,
) -> WholeEstimate:
    """`samples` is (channel, sample): the reference, the other air microphones, then the body one if `body`.

    The voice is given at the first `microphones`, or else at every air microphone."""
    plan = make_plan(rate, len(samples), body, options, arithmetic)
    check_fits(samples.shape[1], len(samples), rate, options)
    fit = fit_whole(plan, samples, progress)
    if fit is None:
        return WholeEstimate(np.zeros_like(samples[: microphones or plan.air_count]), np.zeros(samples.shape[1], bool))
    return extract(plan, samples, fit.demixer, fit.shares(plan), microphones)


def check_fits(length: int, channels: int, rate: int, options: IlrmaOptions = DEFAULTS) -> None:
    """Refuses a recording of `length` samples that memory cannot hold."""
    plan = make_plan(rate, channels, False, options)
    # For each channel: the mixture and the powers; the activations and their sums; the samples in, and both tracks out.
    per_sample = channels * ((12 * plan.bins + 32 * plan.bases) / plan.hop + 20)
    longest = MEMORY_SHARE * memory_bytes() / per_sample
    if length > longest:
        raise NeckbandError(
            f"Whole-file ILRMA needs about {length * per_sample / 1e9:.1f} GB for this recording, and this machine can "
            f"hold {longest / rate / 60:.1f} minutes of it.\nAdd --live, or use --method guided: both stream."
        )


def memory_bytes() -> int:
    """The least of the machine's memory, a container's share of it, and what a process can address."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), np.iinfo(np.intp).max]
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (text := container.read_text().strip()).isdigit():
        limits.append(int(text))
    return min(limits)


class Fit(NamedTuple):
    """A fitted demixer, with its sources' powers and the frames' levels."""

    demixer: Demixer
    powers: Numbers
    levels: Floats

    def shares(self, plan: Plan) -> Floats:
        heard = loudness(plan, self.demixer.mixing(ENDS), self.powers, self.levels)
        return wearer_shares(plan, heard, self.powers, self.levels)


def frame_count(plan: Plan, length: int) -> int:
    return -(-length // plan.hop) + plan.frame // plan.hop - 1


def chunks(plan: Plan, samples: Floats) -> Iterator[ScaledFrames]:
    """Every frame that touches the recording."""
    framer, end = Framer(plan), frame_count(plan, samples.shape[1]) * plan.hop
    size = max(1, CHUNK_SAMPLES // plan.frame) * plan.hop
    for start in range(0, end, size):
        chunk = np.zeros((plan.channels, min(size, end - start)), np.float32)
        part = samples[:, start : start + size]
        chunk[:, : part.shape[1]] = part
        yield framer(chunk)


def fit_whole(plan: Plan, samples: Floats, progress: Progress | None = None) -> Fit | None:
    """None if the recording is silent."""
    tiles, most, dtype = plan.bins // TILE, frame_count(plan, samples.shape[1]), ARITHMETIC[plan.arithmetic].dtype
    mixture = np.empty((tiles, most, plan.channels, 2, TILE), dtype)
    levels, cue = np.empty((2, most), np.float32)
    count = 0
    for frames in chunks(plan, samples):
        kept = frames.audible
        span = slice(count, count := count + int(kept.sum()))
        mixture[:, span] = frames.mixture if kept.all() else frames.mixture[:, kept]
        levels[span], cue[span] = frames.levels[kept], frames.cue(plan)[kept]
    if not count:
        return None
    mixture = without_unused_frames(mixture, count)
    demixer, model = first_demixer(plan, mixture), first_model(plan, cue[:count])
    powers = np.empty((plan.channels, tiles, count, TILE), dtype)
    for done in range(plan.iterations):
        iterate(demixer, model, mixture, powers)
        if progress:
            progress((done + 1) / plan.iterations)
    return Fit(demixer, demixer.powers(mixture, out=powers), levels[:count])


def without_unused_frames(mixture: Numbers, count: int) -> Numbers:
    """mixture[:, :count], made contiguous in its own memory, as there may be no room for a copy."""
    if count == mixture.shape[1]:
        return mixture
    packed = mixture.reshape(-1, *mixture.shape[2:])[: len(mixture) * count].reshape(len(mixture), count, -1, 2, TILE)
    for source, target in zip(mixture, packed, strict=True):
        target[:] = source[:count]
    return packed


def extract(
    plan: Plan, samples: Floats, demixer: Demixer, shares: Floats, microphones: int | None = None
) -> WholeEstimate:
    length, lag, count = samples.shape[1], plan.frame - plan.hop, microphones or plan.air_count
    out = np.empty((count, frame_count(plan, length) * plan.hop), np.float32)
    speaking = np.empty(out.shape[1], bool)
    mixing = demixer.mixing(range(count)) * shares
    synthesis, holder, at = Synthesis(count, plan.frame, plan.hop), TurnHolder(plan), 0
    for frames in chunks(plan, samples):
        voice, spoken = voices(plan, frames, demixer.sources(frames.mixture), mixing)
        span = slice(at, at := at + len(spoken) * plan.hop)
        out[:, span], speaking[span] = synthesis(voice), holder(spoken)
    return WholeEstimate(out[:, lag : lag + length], speaking[lag : lag + length])

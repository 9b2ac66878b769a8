"""The Whisper model, run by faster-whisper one window at a time. No step is random, so a second run gives the same."""

import functools
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from neckband.core.arrays import Floats
from neckband.study.transcripts.clips import Word
from neckband.study.transcripts.options import ModelError, ModelOptions

try:
    import faster_whisper
    from faster_whisper.audio import pad_or_trim
    from faster_whisper.tokenizer import Tokenizer
    from faster_whisper.transcribe import get_compression_ratio, get_suppressed_tokens
except ImportError:
    raise ModelError(
        'transcribe needs faster-whisper. Install it with `pip install ".[transcribe]"` in the checkout.'
    ) from None


BEAM = 5
MOST_TOKENS = 224  # where the model stops, whether or not the speech has ended
LOOP_COMPRESSION = 2.4  # Whisper's own sign of text that repeats itself
SURE_LANGUAGE = 0.7
MODEL_FILES = ("model.bin", "tokenizer.json")  # without the second, faster-whisper would fetch another model's

_loading = threading.Lock()


class WindowResult(NamedTuple):
    """What the model made of one window."""

    words: list[Word]
    is_whole: bool  # False if the text went round in a loop, or ran out of room
    sure_language: str | None
    no_speech: float  # the probability that nobody speaks


class Whisper:
    """A loaded model. It gives each window `threads`, and serves `callers` at once."""

    def __init__(self, options: ModelOptions, threads: int, callers: int) -> None:
        folder = find_model(options.model)
        try:
            self._model = faster_whisper.WhisperModel(
                str(folder), compute_type="int8", device="cpu", cpu_threads=threads, num_workers=callers
            )
        except Exception as error:  # the tokenizer's library raises nothing more particular
            raise ModelError(f"the model in {folder} cannot be loaded: {error}.\nCopy or convert it again.") from None
        self._language = options.language if self._model.model.is_multilingual else options.language or "en"
        if self._language and self._language not in (known := self._model.supported_languages):
            raise ModelError(
                f"this model has no language {self._language!r}.\nGive --language one of: {' '.join(sorted(known))}."
            )

    def hear(self, samples: Floats, likely_language: str | None) -> WindowResult:
        """`likely_language` is taken where the window itself leaves the language in doubt."""
        features = self._model.feature_extractor(samples)[:, :-1]
        encoded = self._model.encode(pad_or_trim(features))
        language, is_sure = (self._language, True) if self._language else self._detect_language(encoded)
        language = language if is_sure else likely_language or language
        tokenizer = Tokenizer(self._model.hf_tokenizer, self._model.model.is_multilingual, "transcribe", language)
        prompt = self._model.get_prompt(tokenizer, [], without_timestamps=True)
        suppressed = get_suppressed_tokens(tokenizer, [-1])  # the model's own list of symbols, such as ♪
        (result,) = self._model.model.generate(
            encoded, [prompt], beam_size=BEAM, suppress_tokens=suppressed, return_no_speech_prob=True
        )
        tokens = [token for token in result.sequences_ids[0] if token < tokenizer.eot]
        is_whole = len(tokens) < MOST_TOKENS - 1 and get_compression_ratio(tokenizer.decode(tokens)) <= LOOP_COMPRESSION
        aligned = self._model.find_alignment(tokenizer, [tokens], encoded, features.shape[1])[0] if tokens else []
        return WindowResult(_with_punctuation(aligned), is_whole, language if is_sure else None, result.no_speech_prob)

    def _detect_language(self, encoded: Any) -> tuple[str, bool]:
        token, probability = self._model.model.detect_language(encoded)[0][0]
        return token.strip("<|>"), probability >= SURE_LANGUAGE


def load(options: ModelOptions, threads: int, callers: int) -> Whisper:
    with _loading:
        return _loader(os.getpid())(options, threads, callers)


@functools.cache
def _loader(_process: int) -> Callable[[ModelOptions, int, int], Whisper]:
    """Keeps the last model of each process. A fork's copy has lost its threads, and hangs even when freed."""
    return functools.lru_cache(maxsize=1)(Whisper)


def find_model(name: str, before_download: Callable[[], None] = lambda: None) -> Path:
    """A folder, or the copy of a hub's model on this machine. The network is used only if there is no copy yet."""
    folder = Path(name) if Path(name).is_absolute() else _cached(name) or _download(name, before_download)
    if not folder.is_dir():
        raise ModelError(f"there is no folder {folder}. Give --model the folder that holds model.bin.")
    if lacking := _lacking(folder):
        raise ModelError(
            f"{name} has no {lacking[0]}, so it is not a model for faster-whisper. Convert the original:\n"
            "ct2-transformers-converter --model NAME --output_dir DIR --copy_files tokenizer.json "
            "preprocessor_config.json"
        )
    return folder


def _lacking(folder: Path) -> list[str]:
    return [file for file in MODEL_FILES if not (folder / file).is_file()]


def _cached(name: str) -> Path | None:
    try:
        folder = Path(faster_whisper.download_model(name, local_files_only=True))
    except OSError:
        return None
    except ValueError:
        raise ModelError(
            f"{name!r} is not a folder or a model.\n"
            f"Give --model a folder, a hub's OWNER/NAME, or one of: {' '.join(faster_whisper.available_models())}."
        ) from None
    return None if _lacking(folder) else folder  # a download may have been cut short


def _download(name: str, before: Callable[[], None]) -> Path:
    before()
    try:
        return Path(faster_whisper.download_model(name))
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise ModelError(
            f"the model {name} cannot be downloaded: {str(error).strip().partition(chr(10))[0][:200]}\n"
            "Check its name and the network, or give --model a folder."
        ) from None


def _with_punctuation(aligned: list[dict[str, Any]]) -> list[Word]:
    """A mark takes no time to say, so it goes with its word, and not with the pause that follows."""
    words: list[Word] = []
    opening = ""
    for each in aligned:
        text = each["word"]
        if any(map(str.isalnum, text)):
            words.append(Word(float(each["start"]), float(each["end"]), opening + text, float(each["probability"])))
            opening = ""
        elif words and not opening and not text.startswith(" "):
            words[-1] = words[-1]._replace(text=words[-1].text + text)
        else:
            opening += text
    if words:
        words[-1] = words[-1]._replace(text=words[-1].text + opening)
    return words

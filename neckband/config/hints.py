"""Which config key someone meant. Spelling alone misleads: `sample_rate` looks most like `sample_format`."""

import difflib
import re
from collections.abc import Collection

# Other words for what a key sets. The words of its own name count too.
WORDS = {
    "preset": "board profile hat",
    "device": "card sound soundcard alsa pcm input capture",
    "rate": "sample sampling samplerate frequency freq hz fs sr",
    "channels": "num number count slots",
    "sample_format": "bits bit depth width",
    "air": "mics mic microphones channels slots",
    "body": "nam throat contact mic microphone channel slot",
    "idle": "unused channels slots",
    "method": "algorithm mode separation engine",
    "name": "band id participant",
    "store": "path dir directory folder output storage recordings",
    "sampling": "snippets duty cycle",
    "format": "codec encoding compression file output",
    "opus_kbps": "bitrate",
    "segment_seconds": "length duration chunk",
    "reserve_mb": "min free space",
    "when_full": "disk on",
    "max_gb": "size limit quota",
    "max_days": "age retention keep",
    "age_recipients": "encrypt encryption public key",
    "quiet_hours": "silent schedule times",
    "key_device": "button switch",
    "key_code": "button",
}
SAME_WORD = 0.8  # difflib's ratio above which two words differ only by a typing error


def meant_key(typed: str, keys: Collection[str]) -> str | None:
    """The key whose words cover most of the typed ones, and among equals the one that is spelled most alike."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", typed[:80])]

    def fit(key: str) -> tuple[float, float]:
        known = [key.replace("_", ""), *key.split("_"), *WORDS.get(key, "").split()]
        parts = ["".join(words)] * len(words) if "".join(words) in known else words  # "bit_rate" is "bitrate"
        likeness = (max(_likeness(word, other) for other in known) for word in parts)
        return sum(share for share in likeness if share >= SAME_WORD), _likeness("_".join(words), key)

    best = max(keys, key=fit)
    return best if fit(best)[0] > len(words) / 3 else None


def _likeness(word: str, other: str) -> float:
    if word.removesuffix("s") == other.removesuffix("s"):
        return 1
    swapped = sorted(word) == sorted(other)  # "fromat"
    return max(difflib.SequenceMatcher(None, word, other).ratio(), SAME_WORD * swapped)

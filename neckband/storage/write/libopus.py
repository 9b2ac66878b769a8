"""Opus packets from the system's libopus. libsndfile has it too, but only at its highest and costliest complexity."""

import ctypes
import functools

import numpy as np

from neckband.config import ConfigError
from neckband.core.arrays import Floats

PACKET_MS = 60
COMPLEXITY = 0  # of 0 to 10. A few more bits make up for it at far less cost: see docs/benchmarks.md
SPEECH_BOOST = 1.25  # of the bit rate, for a track that needs next to none between turns
# Three CELT frames of 20 ms, each with only its silence flag (RFC 6716, 3.2.5 and 4.3). It decodes to exact zeros.
SILENT_PACKET = b"\xfb\x03" + 3 * b"\xff\xfe"

# From opus_defines.h
APPLICATION_AUDIO = 2049
SIGNAL_VOICE = 3001
SET_BITRATE, SET_COMPLEXITY, SET_SIGNAL, GET_LOOKAHEAD, RESET_STATE = 4002, 4010, 4024, 4027, 4028


@functools.cache
def library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libopus.so.0")
    except OSError:
        raise ConfigError('format: "opus" needs libopus. Run `sudo apt install libopus0`, or use "flac".') from None


class PacketEncoder:
    """Turns `frames` mono samples at a time into one packet. Digital silence costs no encoding."""

    def __init__(self, rate: int, kbps: int, is_speech: bool) -> None:
        self.frames = rate * PACKET_MS // 1000
        self.most_bytes = 2 * kbps * PACKET_MS // 8
        self._opus = library()
        self._state = ctypes.create_string_buffer(self._opus.opus_encoder_get_size(1))
        self._packet = ctypes.create_string_buffer(self.most_bytes)
        self._holds_sound = False
        lookahead = ctypes.c_int32()
        _checked(self._opus.opus_encoder_init(self._state, rate, 1, APPLICATION_AUDIO))
        self._control(SET_BITRATE, round(1000 * kbps * (SPEECH_BOOST if is_speech else 1)))
        self._control(SET_COMPLEXITY, COMPLEXITY)
        if is_speech:
            self._control(SET_SIGNAL, SIGNAL_VOICE)
        self._control(GET_LOOKAHEAD, ctypes.byref(lookahead))
        self.delay = lookahead.value  # samples by which the decoded sound is late

    def encode(self, samples: Floats) -> bytes:
        has_sound = bool(samples.any())
        if not has_sound and not self._holds_sound:
            return SILENT_PACKET
        data = np.asarray(samples, np.float32).tobytes()
        size = _checked(self._opus.opus_encode_float(self._state, data, self.frames, self._packet, self.most_bytes))
        self._holds_sound = has_sound
        if not has_sound:  # a decoder starts afresh after silent packets, so the encoder must too
            self._control(RESET_STATE)
        return self._packet.raw[:size]

    def _control(self, request: int, *arguments: object) -> None:
        _checked(self._opus.opus_encoder_ctl(self._state, request, *arguments))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(f"the Opus encoder failed with error {result}")
    return result

"""What a study needs from the two tracks, frame by frame: others' speech, pitch, levels, and wear."""

from neckband.dsp.measures.measurer import Frames, Measurer

__all__ = ["Frames", "Measurer"]

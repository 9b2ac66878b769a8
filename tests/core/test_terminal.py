import os
import sys
import unicodedata

from neckband.core.terminal import printable, printable_lines


def test_no_character_that_steers_a_terminal_gets_through():
    shown = printable("".join(map(chr, range(sys.maxunicode + 1))))
    assert not {"Cc", "Cs", "Zl", "Zp"} & {unicodedata.category(character) for character in shown}
    assert not {"LRO", "RLO", "LRE", "RLE", "LRI", "RLI"} & {unicodedata.bidirectional(each) for each in shown}


def test_they_are_spelled_out_and_ordinary_text_is_kept():
    assert printable(os.fsdecode(b"a\x1b[2J\n\xe9.wav")) == r"a\x1b[2J\n\udce9.wav"
    assert printable_lines("a\r\nb") == "a\\r\nb"
    assert printable(text := "café\u00a0会話\u3000می\u200cروم 👩\u200d👧") == text

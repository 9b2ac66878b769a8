import subprocess

from neckband.study.transcripts.subtitles import Cue, plain_text, srt

CUES = [Cue(3661.5, 3663.9996, "other", "<i>x</i> {\\an8}\n\n2\x1b[2J"), Cue(1, 2.25, "wearer", "Grüße, 世界.")]


def test_ffmpeg_reads_the_subtitles_and_finds_no_markup(tmp_path):
    (tmp_path / "a.srt").write_text(srt(CUES))
    command = ["ffmpeg", "-v", "error", "-i", tmp_path / "a.srt", "-f", "ass", "-"]
    read = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    first, second = (line.split(",", 9) for line in read if line.startswith("Dialogue"))
    assert (first[1:3], first[9]) == (["0:00:01.00", "0:00:02.25"], "wearer: Grüße, 世界.")
    assert second[1:3] == ["1:01:01.50", "1:01:04.00"]
    assert "an8" in second[9] and "{" not in second[9]


def test_plain_text_has_one_line_for_each_cue():
    first, second = plain_text(CUES).splitlines()
    assert first == "00:00:01  wearer   Grüße, 世界."
    assert second.startswith("01:01:01  other    <i>x</i>") and second.isprintable()

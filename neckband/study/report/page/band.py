"""One band's page: its days, their conversations, and the audio and words of each."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from neckband.storage.format.layout import DAY_SECONDS
from neckband.storage.read.catalog import Catalog
from neckband.storage.read.ranges import Range
from neckband.storage.read.timeline import Gap, timeline
from neckband.study import summaries
from neckband.study.export.plan import MIX, ExportOptions, sources
from neckband.study.export.targets import Export
from neckband.study.reading import StretchReader
from neckband.study.report.page import markup
from neckband.study.report.page.chart import CONVERSATION_CELLS, DAY_CELLS, DayChart, Mark
from neckband.study.report.table import duration
from neckband.study.stretch import Sums
from neckband.study.summaries import MARGIN_SECONDS, Charted
from neckband.study.transcripts.reading import lines
from neckband.study.types import Conversation, Period

PLAYER_GAP_SECONDS = 1  # nobody wants to sit through the time between two snippets


@dataclass(frozen=True)
class PageOptions:
    """What is the same for every band."""

    identities: list[Any]
    key_files: Sequence[Path]  # for the delete commands: an encrypted segment is cut exactly only with its key
    with_audio: bool


@dataclass
class _Day:
    cards: list[str] = field(default_factory=list)
    conversations: list[Conversation] = field(default_factory=list)


class BandPage:
    """Builds one band's page. `save_audio` takes a file's name, and gives its path and its address on the page."""

    def __init__(
        self, catalog: Catalog, wanted: Range, options: PageOptions, save_audio: Callable[[str], tuple[Path, str]]
    ) -> None:
        self.days: list[Period] = []
        self._catalog, self._wanted, self._options, self._save_audio = catalog, wanted, options, save_audio
        self._open: defaultdict[date, _Day] = defaultdict(_Day)
        self._sections: list[str] = []
        self._has_words = False

    def read(self, reader: StretchReader) -> None:
        periods, conversations = summaries.Periods(DAY_SECONDS, DAY_CELLS), summaries.Conversations(CONVERSATION_CELLS)
        for stretch in reader:
            for conversation, cells in conversations.add(stretch):
                self._open[conversation.day].conversations.append(conversation)
                self._open[conversation.day].cards.append(self._card(conversation, cells))
            self._sections += map(self._section, periods.add(stretch))
        self._sections += map(self._section, periods.finish())

    def html(self) -> Iterator[str]:
        name = self._catalog.name
        header = markup.band_header(name, self.days, self._has_words, self._options.with_audio)
        sections = self._sections or [markup.no_player("Nothing is stored for that range.")]
        yield from markup.document(name, [header, *sections])

    def _card(self, conversation: Conversation, cells: Sums) -> str:
        player, stretches, rate = "", [], 1
        if self._options.with_audio:
            player = markup.no_player("No audio of this conversation was kept.")
            if self._holds_audio(conversation.place):
                path, address = self._save_audio(f"{conversation.day}-{conversation.number}.flac")
                options = ExportOptions([MIX], self._options.identities, max_gap=PLAYER_GAP_SECONDS)
                (summary,) = Export(self._catalog, conversation.place, options).to_file(path)
                player, stretches, rate = markup.player(address), summary["stretches"], summary["rate"]
        said = [
            line._replace(player_seconds=_seconds_into(stretches, rate, line.time))
            for line in self._said(conversation.place, conversation.start)
        ]
        return markup.conversation_card(conversation, cells, player, said, self._delete_command(conversation))

    def _holds_audio(self, place: Range) -> bool:
        items = timeline(self._catalog, self._catalog.segments(place), place)
        return any(not isinstance(item, Gap) and sources(item.segment.record, MIX) for item in items)

    def _said(self, wanted: Range, near: datetime) -> list[markup.Said]:
        found = lines(self._catalog, wanted, self._options.identities)
        said = [markup.Said(datetime.fromtimestamp(line.utc, near.tzinfo), line.who, line.text) for line in found]
        self._has_words |= bool(said)
        return said

    def _section(self, charted: Charted[Period]) -> str:
        period, midnight = charted.row, charted.row.start.timestamp()
        day = self._open.pop(period.start.date(), _Day())
        self.days.append(period)
        start, stop = max(self._wanted.start, midnight), min(self._wanted.stop, midnight + DAY_SECONDS)
        wanted = self._wanted._replace(start=start, stop=stop)

        def mark(start: float, seconds: float, title: str, link: str = "") -> Mark:
            return Mark(start - midnight, start - midnight + seconds, title, link)

        talks = [
            mark(each.start.timestamp(), each.length_s, f"Conversation {each.number}", markup.anchor(each))
            for each in day.conversations
        ]
        gaps: list[Mark] = []
        kept: dict[str, list[Mark]] = {"recorded": [], "audio": []}
        for item in timeline(self._catalog, self._catalog.segments(wanted), wanted):
            if isinstance(item, Gap):
                length = "of unknown length" if item.seconds is None else f"for {duration(item.seconds)}"
                title = f"{datetime.fromtimestamp(item.utc, period.start.tzinfo):%H:%M:%S} {length}: {item.cause}"
                gaps.append(mark(item.utc, item.seconds or 0, title))
            else:
                record = item.segment.record
                kind, title = ("audio", "Audio kept") if record.streams else ("recorded", "Measures only")
                new, marks = mark(record.time_at(item.start), (item.stop - item.start) / record.rate, title), kept[kind]
                goes_on = marks and abs(new.start - marks[-1].stop) < 1
                marks.append(marks.pop()._replace(stop=new.stop) if goes_on else new)

        inside = [(talk.start - MARGIN_SECONDS, talk.stop + MARGIN_SECONDS) for talk in talks]
        rest = [
            line
            for line in self._said(wanted, period.start)
            if not any(low <= line.time.timestamp() - midnight < high for low, high in inside)
        ]
        chart = DayChart(charted.cells).html(talks, gaps, kept, period.level_unit)
        whole_day, commands = (_typed(period.start), _typed(period.stop)), {}
        if kept["audio"]:
            export = self._command("export", *whole_day, "--max-gap", "1s", "-o", f"{period.start:%F}.flac")
            commands["Hear all of the day's audio"] = export
        if period.clock_sure:  # otherwise its times may yet be corrected, and would then name other audio
            commands["Delete the whole day"] = self._command("delete", *whole_day)
        return markup.day_section(period, chart, day.cards, [gap.title for gap in gaps], rest, commands)

    def _delete_command(self, conversation: Conversation) -> str:
        if conversation.clock_sure:
            margin = timedelta(seconds=MARGIN_SECONDS)
            return self._command("delete", _typed(conversation.start - margin), _typed(conversation.stop + margin))
        place = conversation.place
        first = self._catalog.segment(place.first)
        rate = first.record.rate if first else 1
        edges = (place.first, place.start_sample), (place.last, place.stop_sample)
        return self._command("delete", *(f"seg{sequence}+{sample / rate:.1f}s" for sequence, sample in edges))

    def _command(self, verb: str, start: str, stop: str, *options: str) -> str:
        words = ["neckband", verb, "--store", str(self._catalog.path.absolute()), "--from", start, "--to", stop]
        for path in filter(Path.is_file, self._options.key_files):  # a pipe cannot be read again
            words += ["--identity", str(path.absolute())]
        return shlex.join([*words, *options])


def _typed(moment: datetime) -> str:
    """To the nearest second, which the margin covers."""
    return (moment + timedelta(seconds=0.5)).isoformat(timespec="seconds")


def _seconds_into(stretches: list[dict[str, Any]], rate: int, moment: datetime) -> float | None:
    for stretch in stretches:
        into = (moment - datetime.fromisoformat(stretch["utc"])).total_seconds()
        if -MARGIN_SECONDS <= into < stretch["samples"] / rate:
            return float(stretch["at"] / rate + max(into, 0))
    return None

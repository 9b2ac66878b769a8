"""What each method can do. Other code asks this table, and never compares the methods' names."""

from typing import Literal, NamedTuple

Rung = Literal["guided", "ilrma", "mono", "unseparated"]


class Abilities(NamedTuple):
    """One method's row in `ABILITIES`."""

    height: int  # its place on the ladder; a step down goes to the next lower height
    knows_wearer: bool = False  # while the body sensor works, it tells the wearer from other talkers
    spatial: bool = False  # it uses every microphone, not the reference alone
    air_without_body: int = 1  # the air microphones that it needs when there is no working body sensor
    watches_body: bool = False  # it notices a failed body sensor, and goes on working with it
    adapts: bool = False  # what it learns can be saved, and gives a file a warm start
    whole_file: bool = False  # unless told to run live, it holds a whole file in memory


ABILITIES: dict[str, Abilities] = {
    "guided": Abilities(2, knows_wearer=True, spatial=True, air_without_body=3, watches_body=True, adapts=True),
    "ilrma": Abilities(2, spatial=True, air_without_body=2, whole_file=True),
    "mono": Abilities(1),
    "unseparated": Abilities(0),
}

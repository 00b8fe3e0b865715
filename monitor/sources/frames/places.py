"""Find the wanted columns among a table's."""

from collections.abc import Collection, Sequence

from monitor.errors import MonitorError
from monitor.text import excerpt


def places_of(where: str, names: Sequence[str], wanted: Collection[str], keep_others: bool = False) -> dict[str, int]:
    """The place of each column to keep, in the table's order, keyed by its wanted spelling."""
    names, exact = [name.strip() for name in names], {field.strip() for field in wanted}
    found = {}
    for field in wanted:
        places = [place for place, name in enumerate(names) if name == field.strip()] or [
            place
            for place, name in enumerate(names)
            if name not in exact and name.casefold() == field.strip().casefold()
        ]
        if places:
            found[field] = places
    if keep_others:
        taken = {places[0] for places in found.values()}
        for place, name in enumerate(names):
            if name and place not in taken:
                found.setdefault(name, []).append(place)
    for field, places in found.items():
        if len(places) > 1:
            raise MonitorError(
                f"{where}: columns {places[0] + 1} and {places[1] + 1} are both named "
                f"{excerpt(field)}: rename or remove one"
            )
    return {field: places[0] for field, places in sorted(found.items(), key=lambda item: item[1])}

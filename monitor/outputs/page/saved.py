"""The saved report: the page with its data inside, and as many views as fit a sensible size."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, product, zip_longest
from pathlib import Path

import msgspec

from monitor.config.settings import VERSION
from monitor.outputs.headlines import worst_first
from monitor.outputs.page.comparisons import ranked_classes, ranked_segments
from monitor.outputs.page.data import SHARED_PARTS, frame, shared_part, view_data
from monitor.outputs.page.document import saved_document
from monitor.outputs.page.fleet import fleet_rows
from monitor.outputs.page.selection import Menu, View
from monitor.outputs.page.timeline import saved_stories
from monitor.snapshot import Snapshot
from monitor.text import printable
from monitor.tracking.segments import WHOLE, Segment
from monitor.tracking.windows import ALL

_BUDGET_BYTES = 3_000_000
_CUTS = 200


def html_report(snapshot: Snapshot, path: str, labels_path: str | None) -> str:
    headlines = dict(worst_first(snapshot))
    menus = [Menu(model, live=False) for model in headlines]
    parts: dict[str, dict[tuple[object, ...], msgspec.Raw]] = {name: {} for name in ("views", *SHARED_PARTS)}
    size = 0
    for view in _in_turns(map(_by_importance, menus)):
        if size > _BUDGET_BYTES:
            break
        for kind, held in parts.items():
            keys = SHARED_PARTS[kind][0] if kind in SHARED_PARTS else view.selection
            if (key := tuple(map(view.selection.get, keys))) not in held:
                part = shared_part(kind, view) if kind in SHARED_PARTS else view_data(snapshot, view, _CUTS, [])
                for example in (*part.get("fn", ()), *part.get("fp", ())):
                    example["position"] = example["position"] and _without_folders(example["position"], path)
                held[key] = msgspec.Raw(msgspec.json.encode(part))
                size += len(held[key])

    name = "standard input" if path == "-" else printable(Path(path).name)
    examples = {reason: _without_folders(each, path, labels_path) for reason, each in snapshot.examples.items()}
    data = frame(replace(snapshot, examples=examples), headlines, menus) | {
        "saved": {
            "file": name,
            "timezone": snapshot.settings.timezone,
            "possible_views": sum(len(menu.results) * max(len(menu.codes), 1) for menu in menus),
        },
        "stories": list(saved_stories(snapshot.models)),
        "fleet": fleet_rows(snapshot, headlines, live=False) if menus[1:] else [],
    }
    data |= {kind: list(held.values()) for kind, held in parts.items()}
    return saved_document(data)


def _without_folders(example: str, *paths: str | None) -> str:
    """A report is passed around, and where its files lay is not the reader's business."""
    for path in filter(None, paths):
        example = example.replace(printable(path), printable(Path(path).name))
    return example


def _by_importance(menu: Menu) -> Iterator[View]:
    """The opening view and the breaches; its other windows; the weakest classes and worst segments; the rest."""
    model, opening = menu.model, menu.view({})
    overall = menu.results[WHOLE, ALL]
    yield opening
    yield from (View(model, menu.results[WHOLE, window], opening.code) for window in menu.windows)
    classes = [menu.codes[row["class"]] for row in ranked_classes(model, overall)]
    ranked = None if opening.code is None else ranked_segments(opening, opening.code)
    segments = [menu.results[Segment(row["field"], row["segment"]), ALL] for row in (ranked["rows"] if ranked else [])]
    yield from _in_turns(
        [
            (
                View(model, menu.results[each.segment, ALL], menu.codes[each.class_ or ""])
                for each in model.standing.breaches
                if each.class_ in menu.codes
            ),
            (View(model, overall, code) for code in classes),
            (View(model, result, opening.code) for result in segments),
            (View(model, menu.results[Segment(VERSION, each.name), ALL], opening.code) for each in model.releases),
        ]
    )
    for code, result in product([opening.code, *classes], menu.results.values()):
        yield View(model, result, code)


def _in_turns(queues: Iterable[Iterator[View]]) -> Iterator[View]:
    return filter(None, chain.from_iterable(zip_longest(*queues)))

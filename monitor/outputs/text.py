"""A snapshot as text for a terminal: the verdict, and then a brief or every figure."""

from collections.abc import Iterator

from monitor.outputs.cautions import cautions_about_all
from monitor.outputs.headlines import STATES, Headline, headlines_of_uncounted, worst_first
from monitor.outputs.names import amount, counted
from monitor.outputs.text_brief import MOST_LINES, brief_sections
from monitor.outputs.text_full import basis_of, full_sections, has_only_ranges
from monitor.snapshot import ModelView, Snapshot
from monitor.text import printable


def text_report(snapshot: Snapshot, verbose: bool = False, way_to_more: str = "--verbose") -> str:
    ranked = worst_first(snapshot)
    models, headlines = [model for model, _ in ranked], [each for _, each in ranked]
    headlines = sorted(headlines + headlines_of_uncounted(snapshot), key=lambda each: STATES.index(each.state))
    lines = [*_verdicts(snapshot, headlines, len(headlines) if verbose else MOST_LINES), *_totals(snapshot, verbose)]
    if verbose:
        for model in models:
            lines += full_sections(model, snapshot.notices(model), is_live=snapshot.service is not None)
    elif models:
        lines += basis_of(models[0].overall) if len(models) == 1 else []
        lines += brief_sections(snapshot, models)
        lines += ["", f"{way_to_more} has the rest: every figure, the confusion matrix, thresholds and windows."]
    return "\n".join(map(printable, lines))


def _verdicts(snapshot: Snapshot, headlines: list[Headline], most: int) -> Iterator[str]:
    if not headlines:
        yield "; ".join(["No event has been counted", *(each.words for each in cautions_about_all(snapshot))]) + "."
    yield from (f"{each}." for each in headlines[:most])
    if rest := headlines[most:]:
        breaching = sum(each.state == "breached" for each in rest)
        yield f"And {counted(len(rest), 'more model')}, {f'{breaching:,} breaching' if breaching else 'none worse'}."


def _totals(snapshot: Snapshot, verbose: bool) -> Iterator[str]:
    rejected = ", ".join(f"{count:,} {reason}" for reason, count in sorted(snapshot.rejected.items()))
    parts = [counted(snapshot.events, "event")]
    parts += _about(snapshot.models[0]) if len(snapshot.models) == 1 and not verbose else []
    parts += (f"{count:,} without a readable {value}" for value, count in snapshot.unreadable.items())
    parts += [f"rejected: {rejected}"] if rejected else []
    parts += [f"skipped: {snapshot.skipped:,}"] if snapshot.skipped else []
    yield "; ".join(parts)
    if join := snapshot.join:
        odd = {
            "labels without a prediction": join.orphans,
            "repeated predictions": join.repeated_predictions,
            "repeated labels": join.repeated_labels,
            "changed labels": join.corrected,
        }
        matched = f"{join.matched:,} matched with a label, {join.pending + join.defaulted:,} not"
        yield matched + "".join(f"; {name}: {count:,}" for name, count in odd.items() if count or verbose)


def _about(model: ModelView) -> list[str]:
    diagnosis = model.diagnosis
    parts = [] if has_only_ranges(model) else [f"{amount(diagnosis.counts.labelled)} labelled"]
    return parts if diagnosis.positive is None else [*parts, f"positive class {diagnosis.classes[diagnosis.positive]}"]

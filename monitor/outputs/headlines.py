"""A model's verdict in one line, and the order of models from worst to best."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from monitor.alerting.objectives import Verdict
from monitor.outputs.cautions import Caution, cautions_about, cautions_about_all, is_old, uncounted_models
from monitor.outputs.names import metric_name
from monitor.outputs.sentences import span
from monitor.snapshot import ModelView, Snapshot
from monitor.text import moment
from monitor.tracking.segments import WHOLE, version_named

STATES = ("breached", "warning", "unevaluable", "doubtful", "waiting", "holds", "unjudged", "retired")
"""Worst first. A model without objectives is unjudged."""

_FAULTS = STATES[:4]
_NEWS_SECONDS = 86400
_BY_CHANCE = 0.05
_OF_MODELS = {
    "breached": ("is breaching an objective", "are breaching objectives"),
    "warning": ("has a warning", "have warnings"),
    "unevaluable": ("cannot be judged", "cannot be judged"),
    "doubtful": ("may be missing an objective", "may be missing objectives"),
    "waiting": ("lacks evidence for an objective", "lack evidence for objectives"),
}


@dataclass(frozen=True)
class Name:
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Moment:
    time: float

    def __str__(self) -> str:
        return moment(self.time)


Words = list[str | Name | Moment]
"""The page sets users' names apart, and shows times in the reader's zone."""


@dataclass(frozen=True)
class Headline:
    state: str
    words: Words
    cautions: list[Caution]

    def __str__(self) -> str:
        return "".join(map(str, self.words))


def headline_of(snapshot: Snapshot, model: ModelView) -> Headline:
    subject: Words = ["Model ", Name(model.name)]
    state, words = _by_objectives(snapshot, model)
    if model.retired and state not in ("breached", "warning"):
        return Headline("retired", [*subject, " is retired: it has had no events for a long time"], [])
    if not (cautions := cautions_about(snapshot, model)):
        if model.diagnosis.is_live and snapshot.time and model.latest and is_old(snapshot, model.latest):
            words.insert(1, f", as of {span(snapshot.time - model.latest)} ago")
        return Headline(state, subject + words, [])
    why = ", and ".join(each.words for each in cautions)
    if state in _FAULTS:
        return Headline(state, [*subject, *words, f"; {why}"], cautions)
    return Headline("unevaluable", [*subject, f" cannot be judged: {why}"], cautions)


def worst_first(snapshot: Snapshot) -> list[tuple[ModelView, Headline]]:
    """Within a state: those that page, those with the most breaches, and those that have just recovered."""

    def rank(pair: tuple[ModelView, Headline]) -> tuple[int, bool, int, bool]:
        breaches = pair[0].standing.breaches
        pages = any(each.objective.severity in (None, "critical") for each in breaches)
        return STATES.index(pair[1].state), not pages, -len(breaches), not isinstance(pair[1].words[-1], Moment)

    return sorted(((model, headline_of(snapshot, model)) for model in snapshot.models), key=rank)


def headlines_of_uncounted(snapshot: Snapshot) -> list[Headline]:
    return [
        Headline("unevaluable", ["Model ", Name(name), f" cannot be judged: {caution.words}"], [caution])
        for name, caution in uncounted_models(snapshot).items()
    ]


def headline_of_all(snapshot: Snapshot, headlines: Sequence[Headline]) -> Headline:
    """From every model's own. Retired ones do not count."""
    headlines = [*headlines, *headlines_of_uncounted(snapshot)]
    if len(headlines) == 1:
        return headlines[0]
    counts = Counter(each.state for each in headlines if each.state != "retired")
    cautions, total = list(cautions_about_all(snapshot)), counts.total()
    why = ", and ".join(each.words for each in cautions)
    state = next((each for each in STATES if counts[each]), "waiting")
    if not total:
        words = "Every model is retired" if headlines else "No model to show" if snapshot.events else "No events yet"
        return Headline("unevaluable" if cautions else state, [words + f": {why}" * bool(why)], cautions)
    if cautions and state not in ("breached", "warning"):
        return Headline("unevaluable", [f"No model can be judged: {why}"], cautions)
    if state in _OF_MODELS:
        words = f"{counts[state]:,} of {total:,} model{'s' * (total > 1)} {_OF_MODELS[state][counts[state] > 1]}"
    elif state == "holds":
        words = "No model is breaching an objective" + f"; {counts['unjudged']:,} of {total:,} without one" * (
            counts["unjudged"] > 0
        )
    else:
        words = "No model has objectives"
    return Headline(state, [words + f"; {why}" * bool(why)], cautions)


def state_of(verdict: Verdict) -> str:
    """Nothing of a former version can be rolled back, so its breach must not look like a page."""
    return "warning" if verdict.former == "alone" else verdict.state


def _by_objectives(snapshot: Snapshot, model: ModelView) -> tuple[str, Words]:
    if not model.standing.verdicts:
        return "unjudged", [" has no objectives"]
    verdicts = _telling(model)
    counts = Counter(_counted_states(model, verdicts))
    state = next(each for each in STATES if counts[each])
    share = "its objective" if counts.total() == 1 else f"{counts[state]:,} of {counts.total():,} objectives"
    if state == "breached":
        return state, [f" is breaching {share}", *_blamed(verdicts, state, " in version")]
    if lasting := [] if model.diagnosis.is_live else [each for each in model.standing.record if each.ended is None]:
        metrics = " and ".join(dict.fromkeys(metric_name(each.metric) for each in lasting))
        return "warning", [
            f" ends the file in a breach of {metrics}, since ",
            Moment(min(each.started for each in lasting)),
        ]
    if foretold := [metric_name(each.metric) for each in model.standing.early_warnings]:
        return "warning", [
            f" is estimated to miss its objective{'s' * (len(foretold) > 1)} on {' and '.join(foretold)}"
        ]
    if state == "warning":
        return state, [f" breached {share}", *_blamed(verdicts, state, " in former version")]
    if state == "unevaluable":
        return state, [f": {share} cannot be evaluated"]
    if state == "doubtful":
        return state, [f" may be missing {share}"]
    if state == "waiting":
        lack = "no evidence yet" if model.diagnosis.is_live else "the file has no evidence"
        return state, [f": {lack} for {share}", *_blamed(verdicts, state, " in version")]
    recovered = max(each.recovered or 0 for each in model.standing.verdicts)
    is_news = recovered and not (model.diagnosis.is_live and (snapshot.time or 0) - recovered >= _NEWS_SECONDS)
    news: Words = [". Recovered at ", Moment(recovered)] if is_news else []
    return state, [" is breaching no objective", *news]


def _telling(model: ModelView) -> list[Verdict]:
    """The verdicts that bear on the headline. Among many segments, some always lack evidence or miss by chance."""
    verdicts, is_version = model.standing.verdicts, model.settings.is_version
    of_segments = [each for each in verdicts if each.objective.per_segment]
    judged = {(each.class_, each.objective.metric) for each in of_segments if each.state != "waiting"}
    serving = {each.name for each in model.releases if each.serves and version_named(each.name)}

    def tells(each: Verdict) -> bool:
        if each.state == "waiting" and is_version(each.segment.field):
            return each.segment.value in serving
        if each.state == "waiting" and each.objective.per_segment:
            return (each.class_, each.objective.metric) not in judged
        if each.state == "doubtful" and each.objective.per_segment and each.evidence:
            is_unlikely = each.limit.chance(each.evidence, each.effect) < _BY_CHANCE / len(of_segments)
            return is_unlikely or each.limit.meets(each.evidence)
        return True

    return list(filter(tells, verdicts))


def _counted_states(model: ModelView, telling: Sequence[Verdict]) -> Iterable[str]:
    """An objective counts once, however many versions have a verdict on it."""
    is_version, told = model.settings.is_version, set(map(id, telling))
    of_versions = [each for each in telling if is_version(each.segment.field)]
    for each in (each for each in model.standing.verdicts if not is_version(each.segment.field)):
        twins = [other for other in of_versions if each.segment == WHOLE and _are_twins(each, other)]
        yield min(map(state_of, [each, *twins]), key=STATES.index) if id(each) in told else "holds"


def _blamed(verdicts: Sequence[Verdict], state: str, noun: str) -> Words:
    """The versions, if they account for all the verdicts in this state."""
    own = [each for each in verdicts if state_of(each) == state and not each.is_echo]
    named = [each for each in own if each.version]
    # A version that waits explains nothing if the whole model does too.
    if not named or not all(
        each.version or (state != "waiting" and any(_are_twins(each, one) for one in named)) for each in own
    ):
        return []
    names = list(dict.fromkeys(Name(each.version or "") for each in named))
    return [f"{noun}{'s' * (len(names) > 1)} ", *[part for name in names for part in (", ", name)][1:]]


def _are_twins(one: Verdict, other: Verdict) -> bool:
    ours, theirs = ((each.class_, each.objective.metric, each.objective.limits) for each in (one, other))
    return ours == theirs

"""What a request to /api/examples asks for."""

from collections.abc import Mapping
from contextlib import suppress

from monitor.outputs.examples import OFF, SIDES, examples_json, why_no_examples
from monitor.outputs.report import Json
from monitor.snapshot import ModelView, Snapshot
from monitor.text import excerpt, first_few, written_label
from monitor.tracking.segments import WHOLE, Segment

_PARAMETERS = ("model", "outcome", "class", "field", "segment")


class Refusal(Exception):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


def examples_asked_for(snapshot: Snapshot, query: Mapping[str, list[str]]) -> list[Json]:
    """Raises Refusal where none can be listed, since an empty list would say that there were no errors."""
    for name, values in query.items():
        if name not in _PARAMETERS:
            raise Refusal(400, f"There is no parameter {excerpt(name)}: they are {', '.join(_PARAMETERS)}.")
        if len(values) > 1:
            raise Refusal(400, f"`{name}` is given more than once.")
    given = {name: values[0] for name, values in query.items() if values[0]}
    outcome = next((each for each in SIDES if each == given.get("outcome")), None)
    if outcome is None:
        instead = f", not {excerpt(given['outcome'])}" if "outcome" in given else ""
        raise Refusal(400, f"`outcome` must be fn for misses or fp for false alarms{instead}.")
    model = _model(snapshot, given.get("model"))
    code, segment = _code(model, given.get("class")), _segment(model, given.get("field"), given.get("segment"))
    if absence := why_no_examples(model):
        raise Refusal(404 if absence.kind == OFF else 409, absence.words)
    return examples_json(model, outcome, code, segment)


def _model(snapshot: Snapshot, name: str | None) -> ModelView:
    models = {each.name: each for each in snapshot.models}
    if not models:
        raise Refusal(404, "There is no model here yet.")
    if name is None and len(models) > 1:
        raise Refusal(400, f"`model` is needed, since there are several: {_listed([*models])}.")
    if name is not None and name not in models:
        raise Refusal(404, f"There is no model {excerpt(name)}. There are: {_listed([*models])}.")
    return models[name] if name else snapshot.models[0]


def _code(model: ModelView, name: str | None) -> int | None:
    """The class may be spelled in any way that an event may spell it."""
    if name is None:
        return None
    own = model.diagnosis
    with suppress(OverflowError):
        if (label := written_label(name)) and (code := own.code_of(own.settings.class_of(label))) is not None:
            return code
    raise Refusal(404, f"The model {model.name!r} has no class {excerpt(name)}. It has: {_listed([*own.classes])}.")


def _segment(model: ModelView, field: str | None, value: str | None) -> Segment:
    if field is None and value is None:
        return WHOLE
    if field is None or value is None:
        raise Refusal(400, "`field` and `segment` go together, as in field=region&segment=eu.")
    if field not in model.breakdowns:
        raise Refusal(
            404, f"{excerpt(field)} is no segment field. There are: {_listed([*model.settings.segment_fields])}."
        )
    if value not in (values := model.breakdowns[field].values):
        raise Refusal(404, f"The field {field!r} has no segment {excerpt(value)}. It has: {_listed([*values])}.")
    return Segment(field, value)


def _listed(names: list[str]) -> str:
    return first_few(list(map(repr, names))) or "none"

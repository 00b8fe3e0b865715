"""A review of a model's objectives: the judges get their trials, and then each gives its verdict."""

from collections.abc import Mapping
from itertools import groupby, product

from monitor.alerting.area_turns import AreaTurns
from monitor.alerting.assessment import Assessment
from monitor.alerting.incident_assessment import IncidentAssessment
from monitor.alerting.incident_judging import judge_incidents
from monitor.alerting.judges import Judges
from monitor.alerting.judging import judge, retire, withdraw
from monitor.alerting.objectives import Verdict, more_pressing
from monitor.alerting.verdicts import Verdicts
from monitor.alerting.versions import Versions, with_blame
from monitor.alerting.watches import Watch
from monitor.config.settings import VERSION
from monitor.text import natural_order
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubts
from monitor.tracking.incident_view import IncidentView
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import Model
from monitor.tracking.reviews import Reviews
from monitor.tracking.runs import Runs
from monitor.tracking.segments import WHOLE
from monitor.tracking.windows import FrozenBreakdown


class ObjectivesReview:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self.turns = ledger, AreaTurns()

    def review(
        self,
        model: Model,
        breakdowns: Mapping[str, FrozenBreakdown],
        diagnosis: Diagnosis,
        doubts: Doubts,
        now: float,
        decides: bool,
        read_up_to: float,
    ) -> list[Verdict]:
        ledger, judges = self._ledger, model.accumulator(Judges)
        ends, corrects = judges.batch_ends(now, read_up_to), judges.corrections_are_due(now)
        has_objective = any(each.objective.is_by_incident for each in judges.watches)
        incidents = IncidentView.of(model, diagnosis, doubts, ledger.end(now)) if has_objective else None
        reviews, clock = model.accumulator(Reviews).freeze(ledger.end(now)), now if ledger.live else None

        def assessed(watch: Watch, field: str) -> Assessment:
            facts = model, watch, (reviews if watch.by_reviews else breakdowns)[field], diagnosis, doubts, clock
            if incidents and watch.objective.is_by_incident:
                return IncidentAssessment(incidents, *facts)
            return Assessment(*facts)

        assessments = {watch: assessed(watch, watch.field) for watch in judges.watches}
        of_versions = (each for each in assessments if ledger.settings.is_version(each.field))
        wholes = {each: judges.twin(each, WHOLE.field) for each in of_versions}
        versions = {each: Versions(assessments[whole], assessments[each]) for each, whole in wholes.items()}
        for watch, assessment in assessments.items():
            if watch in versions:
                versions[watch].prepare()
            judge(assessment, ends, corrects)
            if decides and isinstance(assessment, IncidentAssessment):
                judge_incidents(assessment)
            if decides:
                withdraw(assessment, now)
                retire(assessment, ledger, now)
            if decides and watch in versions:
                versions[watch].settle(now)

        columns = {
            watch: self._verdicts(each, decides, watch in wholes.values()) for watch, each in assessments.items()
        }
        for watch, column in columns.items():
            if watch in versions:
                columns[wholes[watch]][0], column[:] = versions[watch].verdicts(columns[wholes[watch]][0], column)
            elif watch.objective.per_segment and ledger.settings.fields.version and not watch.objective.is_by_incident:
                column[:] = with_blame(assessments[watch], assessed(watch, VERSION), column)
        return _in_order(columns, breakdowns, versions if ledger.live else {})

    def _verdicts(self, assessment: Assessment, decides: bool, has_versions: bool) -> list[Verdict]:
        watch, judges = assessment.watch, assessment.model.accumulator(Judges)
        own, segments = Verdicts(assessment, judges.test_of(watch), decides), range(len(assessment.breakdown.values))
        if watch.objective.is_by_incident:
            return list(map(own.of_rate, segments))
        if watch.trial:
            was_breached, verdicts = bool(watch.panel.alarms), list(map(own.of_rate, segments))
            if not watch.objective.per_segment and was_breached != bool(watch.panel.alarms):
                assessment.model.accumulator(Runs).interrupt()
            return verdicts
        with self.turns.taking(assessment.model.name, watch) as has_turn:
            verdicts = [own.of_area(segment, not has_versions and has_turn(segment)) for segment in segments]
        judges.note(watch, own.ended)
        return verdicts


def _in_order(
    columns: Mapping[Watch, list[Verdict]],
    breakdowns: Mapping[str, FrozenBreakdown],
    versions: Mapping[Watch, Versions],
) -> list[Verdict]:
    """By field, segment and objective. Versions have one only while there is something to say of them."""
    verdicts = []
    for name, watches in groupby(columns, key=lambda each: each.field):
        objectives = [list(sides) for _, sides in groupby(watches, lambda each: each.objective)]
        values = breakdowns[name].values
        for segment, sides in product(natural_order(values), objectives):
            verdict = (
                more_pressing(*(columns[each][segment] for each in sides)) if sides[1:] else columns[sides[0]][segment]
            )
            if sides[0] not in versions or versions[sides[0]].has_news(segment, verdict):
                verdicts.append(verdict)
    return verdicts

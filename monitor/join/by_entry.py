"""The join's rules, for one id at a time. They hold for any entry: with repeats, corrections and several models."""

import math
from bisect import bisect_right

from msgspec.structs import replace

from monitor.events.batch import Rejection
from monitor.join.entry import Entry, Prediction
from monitor.join.terms import Terms
from monitor.stats.events import NONE
from monitor.text import folded
from monitor.tracking.vocabulary import UNDECLARED, refusal

_MOST_LABELS = 9


class ByEntry:
    def __init__(self, terms: Terms) -> None:
        self._terms, self._counts = terms, terms.counts

    def add_prediction(self, entry: Entry, key: bytes, prediction: Prediction) -> bool:
        """False for a repeat."""
        model, time, max_age = prediction.model, prediction.time, self._terms.max_age
        if any(each.model == model and abs(each.time - time) < max_age for each in entry.predictions):
            self._counts.repeated_predictions += 1
            self._terms.joined[model].repeats += 1
            return False
        entry.predictions.append(prediction)
        self._counts.pending += 1
        for label_time, label in entry.labels:
            self._meet(entry, key, prediction, label_time, label)
        return True

    def add_label(self, entry: Entry, key: bytes, time: float, label: str) -> None:
        counts, labels = self._counts, entry.labels
        if labels:
            place = bisect_right(labels, time, key=lambda each: each[0])
            is_repeat = any(folded(other) == folded(label) for _, other in labels[max(place - 1, 0) : place + 1])
            counts.repeated_labels += is_repeat
            counts.corrected += not is_repeat
            labels.insert(place, (time, label))
            if len(labels) > _MOST_LABELS:
                del labels[_least_needed([name for _, name in labels])]
        else:
            counts.early_labels += 1
            labels.append((time, label))
        for prediction in entry.predictions:
            self._meet(entry, key, prediction, time, label)

    def settle(self, entry: Entry, key: bytes, turn: int, watermark: float = -math.inf) -> None:
        """Bring each prediction's place in the windows into line with its label."""
        for prediction in entry.predictions:
            if prediction.counted_as != NONE:
                if prediction.label not in (NONE, prediction.counted_as):
                    # With only one label, it was counted under the default.
                    was = prediction if prediction.answered_at else replace(prediction, label=NONE)
                    self._terms.joined[prediction.model].counted.correct(key, was, prediction.label)
                    prediction.counted_as = prediction.label
            elif self._terms.delay is None or self._due(prediction) <= watermark:
                self._release(prediction, key, turn)
        self._schedule(entry)

    def expire(self, entry: Entry, watermark: float) -> None:
        counts, max_age = self._counts, self._terms.max_age
        unlabelled = sum(each.counted_as == NONE and each.time + max_age <= watermark for each in entry.predictions)
        counts.pending -= unlabelled
        counts.expired += unlabelled
        entry.predictions = [each for each in entry.predictions if each.time + max_age > watermark]
        if entry.labels and self._labels_expire(entry) <= watermark:
            counts.orphans += not entry.claimed
            counts.early_labels -= not entry.claimed
            entry.labels, entry.claimed = [], False
        self._schedule(entry)

    def _meet(self, entry: Entry, key: bytes, prediction: Prediction, time: float, label: str) -> None:
        """A label meets each prediction of its id once, when the second of the two is read. The newest label wins."""
        terms, delay = self._terms, time - prediction.time
        if abs(delay) >= terms.max_age:
            return
        self._counts.early_labels -= not entry.claimed
        entry.claimed = True
        code = terms.classes.admit_label(prediction.model, label)
        # In a model of two classes, a third label is as likely to mean "in review" as to overturn a verdict.
        is_third, was_third = (
            terms.classes.is_third_class(prediction.model, each) for each in (code, prediction.label)
        )
        if is_third and not was_third and prediction.label != NONE:
            code = UNDECLARED
        if code < 0:
            reason, detail = refusal(code, label)
            terms.rejections.append(Rejection(reason, 1, f"a label for the model {prediction.model!r}", detail))
            return
        if prediction.label == NONE:
            joined = terms.joined[prediction.model]
            joined.matched.append(prediction.predicted)
            joined.delays.append(delay if delay > 0 else 0.0)
            if terms.delay is None and prediction.counted_as == NONE:
                prediction.counted_at = time if delay > 0 else prediction.time
        elif time < prediction.labelled_at and is_third == was_third:
            return
        is_first = prediction.label == NONE or was_third
        if not is_first:
            prediction.answered_at = prediction.answered_at or prediction.labelled_at
        if terms.delay and not is_third:
            self._answer(prediction, key, code, time if is_first else prediction.answered_at, is_first)
        prediction.label, prediction.labelled_at = code, time

    def _answer(self, prediction: Prediction, key: bytes, code: int, time: float, is_first: bool) -> None:
        """An answer keeps the time of the first real label that was read."""
        terms, answers = self._terms, self._terms.joined[prediction.model].answers
        if terms.is_answer(prediction.model, prediction.predicted, time >= prediction.counted_at):
            answer = replace(prediction, labelled_at=time, counted_as=code if is_first else prediction.label)
            if is_first:
                answers.add_one(0, key, answer)
            elif code != prediction.label:
                answers.correct(key, answer, code)

    def _release(self, prediction: Prediction, key: bytes, turn: int) -> None:
        terms, code = self._terms, prediction.label
        if code == NONE:
            if terms.default is None:
                return
            code = terms.classes.admit_label(prediction.model, terms.default, is_default=True)
            self._counts.defaulted += 1
        self._counts.pending -= 1
        prediction.counted_as, prediction.counted_in_run = code, terms.run
        terms.joined[prediction.model].counted.add_one(turn, key, prediction)

    def _due(self, prediction: Prediction) -> float:
        """A prediction keeps the delay under which it was read, so that a new `default_after` splits no cohort."""
        expiry = prediction.time + self._terms.max_age
        waits = self._terms.delay is not None and prediction.counted_as == NONE
        return min(prediction.counted_at, expiry) if waits else expiry

    def _labels_expire(self, entry: Entry) -> float:
        return max([entry.labels[-1][0], *(each.time for each in entry.predictions)]) + self._terms.max_age

    def _schedule(self, entry: Entry) -> None:
        if len(entry.predictions) == 1:
            entry.due = self._due(entry.predictions[0])
        elif entry.predictions:
            entry.due = min(map(self._due, entry.predictions))
        elif entry.labels:
            entry.due = self._labels_expire(entry)


def _least_needed(labels: list[str]) -> int:
    """The oldest one that is repeated later, or else the oldest. The very first stays, since it dates the pair."""
    return next((place for place in range(1, len(labels)) if labels[place] in labels[place + 1 :]), 1)

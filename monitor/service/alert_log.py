"""Logs the alerts that begin and end."""

import logging
from collections.abc import Iterable

from monitor.alerting.change import Change
from monitor.alerting.early_warnings import EarlyWarning
from monitor.alerting.review import Transition
from monitor.outputs.estimates import describe_warning
from monitor.outputs.names import capitalised, metric_name
from monitor.outputs.sentences import describe, describe_change, where

log = logging.getLogger(__name__)


def log_transitions(transitions: Iterable[Transition]) -> None:
    for model, subject, began in transitions:
        if isinstance(subject, Change):
            if began:
                log.warning("Model %s: %s.", model, capitalised(describe_change(subject)))
        elif isinstance(subject, EarlyWarning):
            if began:
                log.warning("Model %s: %s", model, describe_warning(subject))
            else:
                log.info("Model %s: the warning from the estimate of %s is over.", model, metric_name(subject.metric))
        elif began:
            log.warning("Model %s: %s", model, describe(subject))
        elif subject.state == "breached":
            log.info(
                "Model %s: the breach of the %s objective%s is over.",
                model,
                metric_name(subject.objective.metric),
                where(subject.segment, subject.version),
            )

"""The command line. Each command imports what it needs when it runs, so that none pays for another's start-up."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from threading import Event
from typing import Any, NoReturn, TypeVar

import click
import msgspec

from monitor.config.flags import FLAGS, READING, settings_from, variable_for
from monitor.errors import MonitorError
from monitor.sources.kafka.leaving import without_c_exit_handlers
from monitor.text import printable

Command = TypeVar("Command", bound=Callable[..., Any])

_REPEATABLE = ("topic", "scores", "classes", "window", "segment")
_KAFKA = ("bootstrap-servers", "topic", "client")
_DEMO_SETTINGS = {"windows": ["1m", "5m", "1h", "10000"], "segments": ["f3"]}


def _takes(*flags: str, objectives: bool = False) -> Callable[[Command], Command]:
    """Adds --config and these flags. The command passes them all to `settings_from`."""
    options = [
        click.option("--config", type=Path, metavar="FILE", envvar="MONITOR_CONFIG", help="A YAML settings file.")
    ]
    for flag in flags:
        setting, takes, help = FLAGS[flag]
        # A variable that is named after the setting is read with the settings.
        variable = None if variable_for(flag) == variable_for(setting) else variable_for(flag)
        kind: dict[str, Any] = {"metavar": takes} if takes else {"is_flag": True, "default": None}
        options.append(click.option(f"--{flag}", help=help, envvar=variable, multiple=flag in _REPEATABLE, **kind))
    for flag, help in (("min-recall", "The lowest acceptable recall."), ("max-fpr", "The highest acceptable FPR.")):
        if objectives:
            options.append(click.option(f"--{flag}", type=float, metavar="0..1", envvar=variable_for(flag), help=help))

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _stop_on_signal() -> Event:
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


class _PlainText(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def _log_to_terminal(with_times: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainText("%(asctime)s %(levelname)s %(message)s" if with_times else "%(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("monitor").setLevel(logging.INFO)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="classifier-monitor")
@click.pass_context
def cli(context: click.Context) -> None:
    """Watches deployed classifiers and anomaly detectors. To see it at work, run `monitor demo`."""
    _log_to_terminal(with_times=context.invoked_subcommand in ("run", "worker", "demo"))


@cli.command()
@click.option("--rate", type=click.FloatRange(1, 100_000), default=300, show_default=True, help="Events a second.")
@_takes(*_KAFKA, "listen")
def demo(rate: float, **flags: Any) -> None:
    """Monitor a real anomaly detector on bundled data; with --bootstrap-servers, feed a topic instead."""
    if flags["config"]:
        settings = settings_from(**flags)
    else:
        settings = msgspec.structs.replace(settings_from(min_recall=0.8, max_fpr=0.05, **flags), **_DEMO_SETTINGS)
    stop = _stop_on_signal()
    from monitor.commands.demo import demo, feed_topic

    (feed_topic if flags["bootstrap_servers"] else demo)(settings, rate, stop)


@cli.command()
@click.option("--input", "path", metavar="FILE", help="Read a file, or - for a pipe, instead of Kafka.")
@click.option("--reset", is_flag=True, help="Move the stored state aside, and count afresh.")
@_takes(*_KAFKA, "labels-topic", "incidents-topic", "summary-topic", "listen", "state-dir", *READING, objectives=True)
def run(path: str | None, reset: bool, **flags: Any) -> None:
    """Read events and serve their metrics."""
    settings, stop = settings_from(**flags), _stop_on_signal()
    from monitor.commands.default_state import refuse_to_leave_default_state
    from monitor.commands.run import run_on_file, run_on_kafka

    if path is None:
        if not (reset or flags["state_dir"]):
            refuse_to_leave_default_state(settings)
        run_on_kafka(settings, reset, stop)
    else:
        run_on_file(settings, path, stop)


@cli.command()
@click.argument("file")
@click.option("--format", "form", type=click.Choice(["text", "json", "html"]), default="text", show_default=True)
@click.option("--verbose", "-v", is_flag=True, help="In text, give every figure, and not only the verdict and a few.")
@click.option("--labels", metavar="FILE", help="A file of labels, to be joined by id.")
@click.option("--incidents", metavar="FILE", help="A file of true incidents, each with a start and an end.")
@click.option("--check", is_flag=True, help="Exit 1 on a breached objective, and 2 if the file cannot tell.")
@click.option("--no-times", is_flag=True, help="Ignore the file's times, and do without time windows.")
@_takes(*READING, objectives=True)
def report(
    file: str,
    form: str,
    verbose: bool,
    labels: str | None,
    incidents: str | None,
    check: bool,
    no_times: bool,
    **flags: Any,
) -> None:
    """Print the verdict and the metrics of a CSV, TSV, JSON, Parquet or Arrow file."""
    settings = settings_from(**flags)
    from monitor.commands.report import show_report

    rethreshold = flags["threshold"] is not None
    sys.exit(show_report(settings, file, labels, incidents, form, verbose, check, not no_times, rethreshold))


@cli.command()
@click.argument("file")
@_takes(*_KAFKA, "entity", "by-incident")
def send(file: str, **flags: Any) -> None:
    """Write a file's events, or a sheet of incidents, to a Kafka topic: the first, if there are several."""
    from monitor.commands.send import send_events, send_sheet

    # The incidents topic cannot be a topic of events, so the settings would refuse the flag.
    settings = settings_from(**{name: value for name, value in flags.items() if name != "topic"})
    if flags["topic"] == (settings.kafka.incidents_topic,):
        send_sheet(settings, file)
    else:
        send_events(settings_from(**flags), file)


@cli.command()
@click.option("--count", type=click.IntRange(1, 10_000), default=5, show_default=True, help="Records to show.")
@_takes(*_KAFKA, "labels-topic", "incidents-topic", *READING)
def check(count: int, **flags: Any) -> None:
    """Validate the settings, and show how the topics' newest events would be read."""
    settings = settings_from(**flags)
    from monitor.commands.check import check

    sys.exit(check(settings, count))


@cli.command()
@_takes(*_KAFKA, "summary-topic", "listen", *READING)
def worker(**flags: Any) -> None:
    """Fold a share of the topics into tallies, for `monitor run` to merge."""
    settings, stop = settings_from(**flags), _stop_on_signal()
    from monitor.commands.run import work

    work(settings, stop)


@cli.command()
@click.option("--runbook-url", metavar="URL", help="Where you publish docs/runbooks.md. Alerts link to its sections.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["prometheus", "prometheusrule"]),
    default="prometheus",
    show_default=True,
    help="A rule file, or a resource for the Prometheus Operator.",
)
@_takes()
def rules(runbook_url: str | None, form: str, **flags: Any) -> None:
    """Print the Prometheus alert rules. They are the same for all settings."""
    settings_from(**flags)
    from monitor.commands.rules import rules_as

    click.echo(rules_as(form, runbook_url), nl=False)


@cli.command()
@_takes()
def dashboard(**flags: Any) -> None:
    """Print the Grafana dashboard. It is the same for all settings."""
    settings_from(**flags)
    click.echo(files("monitor.bundled").joinpath("dashboard.json").read_bytes(), nl=False)


def main() -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Nothing here uses it, and its threads spin as they start.
    gc.set_threshold(200_000)  # A poll makes tens of thousands of short-lived objects, and none is in a cycle.
    # Once glibc has freed a block this large, it keeps twice as much for reuse. Else every batch faults its pages in.
    bytes(16 << 20)
    with without_c_exit_handlers():
        try:
            cli(prog_name="monitor")
        except MonitorError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(2)

// How the monitor itself is doing: its lag, its join and what it rejected.

const LAGGING_PARTITIONS = 5;

function showHealth({ data, menu }) {
  const { events, monitor, join, time, rejected, unreadable, skipped, rejection_examples: examples } = data.overview;
  const ago = (seconds) => `${duration(time - seconds)} ago`;
  const reasons = Object.entries(rejected).sort(([, one], [, other]) => other - one);
  const rows = reasons.map(([reason, records]) => ({
    cells: [[el("code", {}, reason), el("div", { class: "note wraps" }, examples[reason])], count(records)],
  }));
  card(
    "health",
    title(monitor ? "The monitor" : "The file"),
    facts([
      ["Events", [count(events), monitor && ` since ${clock(monitor.counting_since)}`]],
      monitor && isDefined(menu?.last_event) && ["This model's last event", ago(menu.last_event)],
      monitor && isDefined(menu?.last_label) && ["Its last label", ago(menu.last_label)],
      monitor && ["Lag", lagInWords(monitor.lag)],
      isDefined(monitor?.last_checkpoint) && ["State saved", ago(monitor.last_checkpoint)],
      isDefined(monitor?.workers) && ["Workers", count(monitor.workers)],
      join && ["Labels", joinInWords(join)],
      ...Object.entries(unreadable).map(([value, lost]) => [
        `Unreadable ${value}`,
        [plural(lost, "event"), el("div", { class: "note wraps" }, data.overview.unreadable_examples[value])],
      ]),
      skipped > 0 && ["Skipped", plural(skipped, "record")],
      !rows.length && ["Rejected", "none"],
    ]),
    rows.length > 0 && listTable("Rejections", ["Rejected as", "Records"], rows),
  );
}

function lagInWords(lag) {
  if (!lag.length) return "not measured: no Kafka partition is being read";
  const behind = lag.filter((each) => each.events > 0).sort((one, other) => other.events - one.events);
  const total = behind.reduce((sum, each) => sum + each.events, 0);
  const worst = behind
    .slice(0, LAGGING_PARTITIONS)
    .map((each) => `${each.topic}/${each.partition}: ${count(each.events)}`);
  return [
    `${plural(total, "event")} in ${plural(lag.length, "partition")}`,
    worst.length > 0 && note(worst.join(", ")),
  ];
}

function joinInWords(join) {
  const others = [
    [join.pending, "prediction", savedData ? " without a label" : " waiting"],
    [join.defaulted, "prediction", " given the default label"],
    [join.expired, "prediction", " expired"],
    [join.early_labels + join.orphans, "label", " without a prediction"],
    [join.corrected, "changed label", ""],
    [join.repeated_predictions, "repeated prediction", ""],
    [join.repeated_labels, "repeated label", ""],
  ];
  return [
    `${count(join.matched)} matched`,
    join.mean_delay_seconds > 0 && !savedData && `, after ${duration(join.mean_delay_seconds)} on average`,
    others.filter(([number]) => number > 0).map(([number, noun, rest]) => `; ${plural(number, noun)}${rest}`),
  ];
}

function showFooter({ data, selection }) {
  const { saved, views, confidence } = data;
  byId("footer").hidden = !selection;
  fill(
    byId("footer"),
    `Each bound holds with ${Number((100 * confidence).toPrecision(10))}% confidence, allowing for errors that come in runs. Times are in ${TIME_ZONE}. `,
    "Drag across a chart to zoom, and double-click to zoom out. ",
    saved &&
      views.length < saved.possible_views && [
        `To stay small, this report holds ${count(views.length)} of ${count(saved.possible_views)} views of a window, class and segment, `,
        "the worst classes and segments first. ",
        howToSeeEverything(),
      ],
  );
}

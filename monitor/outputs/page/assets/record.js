// What the past holds: breaches, changes of settings, detected changes, and the range of the hourly flag rate.

const objectiveName = ({ metric, class: name }) => [
  inSentence(metric),
  !BY_INCIDENT.includes(metric) && isDefined(name) && [" of class ", named(name)],
];
const placeOf = ({ segment, version }) => [
  Object.entries(segment).map(([field, value]) => [" where ", segmentName({ field, segment: value })]),
  inVersion(version),
];

// To the shortest window that still shows how it began.
function toBreach(breach, { data, menu }) {
  const seconds = (window) => data.window_seconds[window];
  const reaching = menu.windows.filter((each) => seconds(each) > 1.1 * (data.overview.time - breach.started));
  const window = reaching.sort((one, other) => seconds(one) - seconds(other))[0] ?? "all";
  return link({ ...selectionOf(breach), window, metric: breach.metric }, objectiveName(breach), placeOf(breach));
}

// A page at night may have cleared before anyone looks.
function lastBreach(shown) {
  const ended = shown.breaches.filter((each) => each.ended !== null);
  if (!ended.length) return null;
  const last = ended.reduce((latest, each) => (each.ended > latest.ended ? each : latest));
  const toAll = revealing("breaches", el("button", { type: "button" }, `${count(ended.length)} past breaches`));
  const words = [
    ended.length > 1 ? ["The last of ", toAll, " was of "] : "There was a breach of ",
    toBreach(last, shown),
    `, from ${clock(last.started)} for ${duration(last.ended - last.started)}. At its worst it was ${rate(last.worst)}.`,
  ];
  return el("li", { class: "earlier" }, el("span", { class: "state" }, "↺ Earlier"), el("span", {}, words));
}

function revisionInWords({ subject, class: name, per_segment: perSegment, before, after }) {
  const isThreshold = subject === "threshold";
  const what = isThreshold
    ? "threshold"
    : ["objective on ", objectiveName({ metric: subject, class: name }), perSegment && " in each segment"];
  const said = (values) => (isThreshold ? String(values.at ?? "none") : goalOf(values) || "none");
  return [what, ` changed from ${said(before)} to ${said(after)}`];
}

function showHistory(shown) {
  const breaches = shown.breaches.toReversed().map((each) => ({
    cells: [
      toBreach(each, shown),
      clock(each.started),
      each.ended === null ? "not ended" : duration(each.ended - each.started),
      rate(each.worst),
    ],
  }));
  card(
    "breaches",
    breaches.length > 0 && [
      title("Breaches ", el("small", {}, "the latest first")),
      listTable("Breaches", ["Objective", "Started", "Lasted", "Worst"], breaches, 2),
      IS_FILE && note("These would have paged, had a monitor read the events as they came."),
    ],
  );
  const revisions = (shown.menu?.revisions ?? [])
    .toReversed()
    .map((each) => ({ cells: [clock(each.time), ["The ", revisionInWords(each)]] }));
  card(
    "revisions",
    revisions.length > 0 && [
      title("Changes of settings"),
      listTable("Changes of settings", ["When", "What"], revisions, 2),
    ],
  );
}

function showFlagRates({ model }) {
  const rows = Object.entries(model?.hourly_flag_rates ?? {}).map(([name, { lowest, highest, hours }]) => ({
    cells: [named(name), rate(lowest), rate(highest), count(hours)],
  }));
  card(
    "flag-rates",
    rows.length > 0 && [
      title("Flag rate by the hour"),
      listTable("Flag rate by the hour", ["Class", "Lowest", "Highest", "Hours"], rows),
      note(prose("A limit on `flag_rate` holds at every hour, so set it outside this range.")),
    ],
  );
}

const LATEST_CHANGES = 8;

function showChanges({ changes, expectedChanges, selection }) {
  const latest = ({ length }) => length > LATEST_CHANGES && el("small", {}, `the latest ${LATEST_CHANGES}`);
  const none = `No ${expectedChanges.length ? "unexpected " : ""}change has been detected.`;
  card(
    "changes",
    selection && [
      title("Detected changes ", latest(changes)),
      changes.length ? changeTable("Changes", changes) : why(none),
    ],
  );
  const folded = byId("expected-changes");
  folded.hidden = !expectedChanges.length;
  fill(folded.firstElementChild, "Expected changes, of a daily or weekly cycle ", latest(expectedChanges));
  fill(folded.lastElementChild, changeTable("Expected changes", expectedChanges));
}

function changeTable(label, changes) {
  const rows = changes
    .slice(-LATEST_CHANGES)
    .reverse()
    .map((change) => {
      const shownValue = change.metric === "score_distribution" ? roughScore : rate;
      return {
        cells: [
          isDefined(change.time) ? clock(change.time) : `event ${count(change.event)}`,
          [
            METRIC_NAMES[change.metric],
            change.class !== null && [" of class ", named(change.class)],
            withVersion(change),
            change.in_force && [" ", el("small", { class: "mark unevaluable" }, "in force")],
          ],
          shownValue(change.before),
          shownValue(change.after),
        ],
      };
    });
  return listTable(label, ["Detected", "What", "Before", "After"], rows, 2);
}

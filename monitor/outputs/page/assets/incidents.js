// A model that is judged by incident: its figures, its segments, and the thresholds by incident.

function showIncidents(shown) {
  const { scope, selection, menu } = shown;
  const own = scope?.incidents;
  byId("by-incident").hidden = !own;
  if (!own) return;
  fill(
    byId("incident-subject"),
    "By incident",
    selection.field && [" where ", segmentName(selection)],
    `, ${windowName(selection.window)} `,
    el("small", {}, plural(scope.predictions, "prediction")),
  );
  card("incident-figures", !own.why_none && incidentTiles(shown));
  const other = isCountWindow(selection.window) && [" ", link({ ...selection, window: "all" }, "Show all events")];
  card("incident-note", own.why_none && [prose(own.why_none), other]);
  showTimeline(shown);
  showIncidentTrends(shown);
  showIncidentSegments(shown);
  showIncidentAdvice(shown);
  card(
    "no-events-note",
    !menu.by_event && "The truth comes as ranges, and no event has a label, so there are no figures by event.",
  );
}

// The sentence that the page leads with. A count of false alarms alone would hide those that still wait.
function incidentLead({ scope, selection, story }) {
  const sentence = scope?.incidents?.headline;
  if (!sentence) return null;
  const isPart = selection.field || selection.window !== "all";
  const place = [selection.field && [segmentName(selection), ", "], windowName(selection.window)];
  const { open, waiting } = story?.totals ?? {};
  const pending = [
    open > 0 && `${plural(open, "incident")} open and not caught`,
    waiting > 0 &&
      `${story.most_kept ? "at least " : ""}${plural(waiting, "alarm")} ${IS_FILE ? "that cannot" : "waiting to"} be judged`,
  ].filter(Boolean);
  return [
    sentence,
    isPart && [" ", el("small", {}, "(", place, ")")],
    pending.length > 0 && el("small", { class: "pending" }, ` The model has ${pending.join(", and ")}.`),
  ];
}

function incidentTiles({ scope, incidentObjectiveOn }) {
  const { figures, reasons } = scope.incidents;
  const figure = (metric, shownValue, detail) => {
    const value = figures[metric];
    const attributes = { "data-metric": metric, class: isDefined(value) ? "" : "undefined" };
    return isDefined(value)
      ? tile(attributes, METRIC_NAMES[metric], shownValue(value), detail())
      : tile(attributes, METRIC_NAMES[metric], "undefined", prose(reasons[metric]));
  };
  const against = (metric) => (value) => judged(value, incidentObjectiveOn(metric));
  const missed = figures.incidents - figures.incidents_caught;
  const goal = incidentObjectiveOn("false_alarms_per_day");
  return [
    tile(
      { "data-metric": "missed", class: missed > 0 ? "alarming" : "" },
      "Missed",
      count(missed),
      `of ${plural(figures.incidents, "incident")}`,
    ),
    figure("incident_recall", against("incident_recall"), () => byChance(figures)),
    figure("time_to_detect_seconds", duration, () => "the median of those caught"),
    figure("false_alarms", count, () => "that touched no incident"),
    figure("false_alarms_per_day", against("false_alarms_per_day"), () =>
      goal ? `should be ${goalOf(goal)}` : "of all entities together",
    ),
    figure("incident_f1", rate, () =>
      isDefined(figures.incident_precision)
        ? `precision: ${rate(figures.incident_precision)}`
        : "of precision and recall",
    ),
  ];
}

function byChance({ incident_recall: recall, incident_recall_by_chance: chance }) {
  const words = `by chance: ${chance > 0.999 ? "over 0.999" : rate(chance)}`;
  return recall > chance ? words : el("b", { class: "mark doubtful" }, `no better than ${words}`);
}

function showIncidentTrends(shown) {
  const { scope, selection, incidentObjectiveOn } = shown;
  const rates = scope.incidents.trends ?? {};
  const places = Object.values(rates).flatMap((each) => [each.start[0], each.end.at(-1)]);
  const trends = { timed: true, rates, span: [Math.min(...places), Math.max(...places)], delay: 0 };
  for (const metric of BY_INCIDENT) {
    const [id, heading] = [`${metric}-trend`, `${METRIC_NAMES[metric]} over time`];
    if (rates[metric])
      showChart(id, selection, heading, trendChart(shown, trends, metric, incidentObjectiveOn(metric)));
    else byId(id).hidden = true;
  }
}

function showIncidentSegments({ scope, selection, objectives }) {
  const { segments } = scope.incidents;
  if (!segments) return card("incident-segments");
  const recall = ({ caught, missed }) => (caught + missed ? caught / (caught + missed) : null);
  const objective = objectives.find((each) => each.metric === "incident_recall");
  const recallCell = (row) => (isDefined(recall(row)) ? judged(recall(row), objective) : "no incidents");
  const columns = [
    segmentColumn(selection),
    countColumn("missed", "Missed"),
    { id: "recall", label: "Recall", value: recall, cell: recallCell },
    countColumn("false_alarms", "False alarms", "not judged"),
  ];
  const ranking = segments.by_alarms ? "false alarms" : "the best incident recall that the evidence allows";
  return card(
    "incident-segments",
    title("Segments by incident ", el("small", {}, count(segments.rows.length))),
    sortableTable("Segments by incident", "segments_by", columns, segments.rows, isOnShow(selection)),
    note(!asked.segments_by && `Ranked by ${ranking}. `, backToWhole(selection)),
  );
}

const isTried = ({ threshold }) => threshold === askedNumber("tried");
const tryButton = (cut) =>
  revealing("timeline-card", setter("tried", isTried(cut) ? null : cut.threshold, String(cut.threshold)));

function showIncidentAdvice({ menu, model, story }) {
  const advice = menu.incident_advice;
  if (!advice) return card("incident-advice");
  const hasObjectives = isDefined(advice.best.meets_objectives);
  const rows = advice.rows.map((cut) => ({
    current: isTried(cut),
    cells: [
      [
        story ? tryButton(cut) : String(cut.threshold),
        cut.threshold === advice.best.threshold && el("small", {}, " best F1"),
      ],
      count(cut.incidents_caught),
      count(cut.false_alarms),
      ...["false_alarms_per_day", "false_positive_rate", "incident_f1"].map((metric) => rate(cut[metric])),
      ...(hasObjectives ? [cut.meets_objectives ? el("b", { class: "mark holds" }, "✓ met") : "not met"] : []),
    ],
  }));
  const header = ["Threshold", "Caught", "False alarms", "A day", "FPR", "F1", hasObjectives && "Objectives"];
  return card(
    "incident-advice",
    title("Thresholds by incident ", story && el("small", {}, "choose one to see it on the timeline")),
    listTable("Thresholds by incident", header.filter(Boolean), rows),
    note(
      `For each number caught in the whole file, the strictest threshold (flag at score `,
      `${model.score_direction === "lower" ? "≤" : "≥"} threshold). `,
      "Mind the false positive rate: at a loose threshold alarms run together, and their number falls again. ",
      rows.length < advice.of && [el("code", {}, "--format json"), ` has all ${count(advice.of)}.`],
    ),
  );
}

function whereByIncident(breach, { commonest_entity: most }, { scope, selection }) {
  const { segments, figures } = scope.incidents;
  const isPerDay = breach.metric === "false_alarms_per_day";
  const span = ` (${windowName(selection.window)})`;
  const worst = segments?.rows.find((row) => (isPerDay ? 2 * row.false_alarms > figures.false_alarms : row.stands_out));
  const inSegment = worst && [
    toSegment(worst, selection),
    isPerDay
      ? `It has ${count(worst.false_alarms)} of the ${count(figures.false_alarms)} false alarms${span}.`
      : `It missed ${count(worst.missed)} of its ${count(worst.missed + worst.caught)} incidents, ` +
        `which is clearly worse than the rest${span}.`,
  ];
  if (!most) {
    if (inSegment) return inSegment;
    if (segments) return ["No segment stands out", `None is clearly worse than the rest${span}.`];
    return ["See the timeline", prose("`fields.entity` and `segments` break the incidents down.")];
  }
  const entity = revealing(
    "timeline-card",
    link({ ...selection, entity: most.entity, at: null }, entityName(most.entity)),
  );
  const share = `${count(most.count)} of the ${count(most.of)} ${isPerDay ? "false alarms" : "missed incidents"}`;
  const known = ` on record (${windowName(breach.window)})`;
  if (2 * most.count > most.of) return [entity, `It has ${share}${known}.`];
  return inSegment ?? [`In ${count(most.entities)} entities`, "The most are in ", entity, `: ${share}${known}.`];
}

// A threshold that is best by event can be among the worst by incident, so only the advice by incident answers.
function mendByIncident({ menu, model, selection, story }) {
  const advice = menu.incident_advice;
  if (selection.field) return ["Cannot tell", "Thresholds by incident are worked out only for the whole model."];
  if (story?.most_traced)
    return ["Cannot tell here", "That takes every score. Run ", el("code", {}, "monitor report"), " on the events."];
  if (!advice) return ["Cannot tell", "That takes incidents whose events have scores."];
  const cut = advice.mending ?? advice.best;
  const threshold = story ? tryButton(cut) : String(cut.threshold);
  const gives = [
    `would have caught ${count(cut.incidents_caught)}, with ${plural(cut.false_alarms, "false alarm")}`,
    cut.false_alarms_per_day > 0 && ` (${rate(cut.false_alarms_per_day)} a day)`,
    `, at a false positive rate of ${rate(cut.false_positive_rate)}`,
  ];
  return advice.mending
    ? [
        ["In this file, at ", threshold, " ", copyButton(ruleOf(model, cut.threshold))],
        "It ",
        gives,
        ". It is fitted to these incidents, and may do worse on others.",
      ]
    : ["None found", "No threshold by incident meets the objectives. The best by F1, ", threshold, ", ", gives, "."];
}

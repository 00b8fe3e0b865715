// The four questions that follow an alert, answered for the breach on show.

const SINCE_CHANGE = "since the change began";
const ENOUGH_TO_SAY_NO = 20;

function showAnswers(shown) {
  const breach = shown.ownObjectives.find(
    (each) => each.state === "breached" && each.metric === shown.view?.how_bad?.metric,
  );
  const answer = (id, question, [brief, ...detail]) => tile({ id }, question, brief, detail);
  fill(
    byId("answers"),
    breach &&
      el(
        "dl",
        {},
        answer("how-bad", "How bad?", howBad(breach, shown)),
        answer("since-when", "Since when?", sinceWhen(breach, shown)),
        answer("where", "Where?", where(breach, shown)),
        answer("mend", "Would another threshold mend it?", mend(breach, shown)),
      ),
  );
}

function howBad(breach, { view }) {
  const { value, bound, cut_at: cutAt } = view.how_bad;
  const isPerDay = breach.metric === "false_alarms_per_day";
  const words = isPerDay ? `${rate(value)} false alarms a day` : `${shortName(breach.metric)} ${rate(value)}`;
  const brief = el("span", { class: `mark ${stateOf(breach)}` }, words);
  const span = { onset: SINCE_CHANGE, recovery: "since it last recovered" }[cutAt] ?? windowName(breach.window);
  const atBest = `Allowing for chance, it is ${rate(bound)} at best (${span}).`;
  return [brief, `It should be ${goalOf(breach)}. ${atBest}`];
}

function sinceWhen(breach, { changes, data, selection, version }) {
  const isWorse = (change) => change.after < change.before === breach.value < (breach.min ?? 0);
  const mayExplain = (change) => change.version === null || breach.version === null || change.version === breach.version;
  const last = changes.findLast((each) => each.metric === breach.metric && each.class === breach.class && mayExplain(each));
  const change = (!selection.field || version) && last && isWorse(last) && (savedData || last.in_force) && last;
  // A canary's change is from the versions beside it to its own value, and so is not the whole model's.
  const isOfOthersToo = breach.version !== null && !change?.version;
  const subject = isOfOthersToo ? `The whole model's ${inSentence(breach.metric)}` : shortName(breach.metric);
  const moved = change && [` ${subject} went from ${rate(change.before)} to ${rate(change.after)}`, withVersion(change)];
  if (isDefined(breach.since)) {
    const detected = change && isDefined(change.time) && [moved, `, detected at ${clock(change.time)}.`];
    return [`${duration(data.overview.time - breach.since)} ago`, `Breached since ${clock(breach.since)}.`, detected];
  }
  const paged = data.overview.breaches.findLast((each) => isAbout(each, breach));
  const ended = isDefined(paged?.ended) && ` It ended at ${clock(paged.ended)}.`;
  if (paged) return [clock(paged.started), "A monitor would have paged then.", ended, change && [moved, "."]];
  if (!change) return ["No clear start", "The file is judged whole, and no detected change dates this breach."];
  return [
    isDefined(change.time) ? clock(change.time) : `Event ${count(change.event)}`,
    ["A change was detected then.", moved, "."],
  ];
}

// The record keeps a version's breach as the whole model's, with the version beside it.
function isAbout(past, breach) {
  const own = breach.segment.version === breach.version ? { ...breach, segment: {} } : breach;
  const keys = ["model", "class", "metric", "segment", ...(breach.version === null ? [] : ["version"])];
  return keys.every((key) => JSON.stringify(past[key]) === JSON.stringify(own[key]));
}

function where(breach, shown) {
  const { selection, version, versionOf, view } = shown;
  if (selection.field && !version)
    return [[segmentName(selection), inVersion(breach.version)], "This segment has an objective of its own."];
  const blamed = version || versionOf({ field: "version", segment: view.since_change?.version });
  if (!blamed) return whereInSegments(breach, shown);
  const name = ["Version ", named(blamed.name)];
  const brief = version ? name : link({ ...selection, field: "version", segment: blamed.name }, name);
  const { segments } = view.since_change.segments ? view.since_change : savedData ? view : {};
  const worst = segments?.metric === breach.metric && segments.rows.find((row) => row.stands_out);
  if (!worst) return [brief, serviceOf(blamed, shown), segments && " No segment stands out."];
  return [
    [brief, ", ", toSegment(worst, selection)],
    serviceOf(blamed, shown),
    ` Over all versions, ${inSentence(breach.metric)} ${comparison(worst, breach.metric)}.`,
  ];
}

const toSegment = (row, selection) => link({ ...selection, field: row.field, segment: row.segment }, segmentName(row));
const comparison = (row, metric) => `is ${rate(row.rates[metric])} there, and ${rate(row.elsewhere)} elsewhere`;

function whereInSegments(breach, shown) {
  const { view, selection } = shown;
  if (BY_INCIDENT.includes(breach.metric)) return whereByIncident(breach, shown);
  if (!view.segments) return ["No segments", prose("Set `segments` to break the figures down by a field.")];
  if (breach.metric === "flag_rate")
    return ["Not known", prose("An objective with `per_segment` judges each segment's flag rate.")];
  if (view.since_change && !view.since_change.segments) return tooEarly();
  const { metric, rows } = (view.since_change ?? view).segments;
  const worst = rows.find((row) => row.stands_out);
  const own = `${isCountWindow(selection.window) ? "each segment's own " : ""}${windowName(selection.window)}`;
  const span = ` (${view.since_change ? SINCE_CHANGE : own})`;
  if (!worst) return ["No segment stands out", `None has a clearly worse ${inSentence(metric)} than the rest${span}.`];
  const place = toSegment(worst, selection);
  const widespread = metric === breach.metric && !meets(breach, worst.elsewhere);
  return [
    widespread ? ["Worst in ", place] : place,
    `${shortName(metric)} ${comparison(worst, metric)}`,
    `${widespread ? ", which also misses the objective" : ""}${span}.`,
  ];
}

const tooEarly = () => ["Cannot tell yet", `Too few labelled events are known to have come ${SINCE_CHANGE}.`];

function mend(breach, shown) {
  const { view, scope, selection } = shown;
  if (BY_INCIDENT.includes(breach.metric)) return mendByIncident(shown);
  if (![...RATES, "flag_rate"].includes(breach.metric))
    return ["No", `${METRIC_NAMES[breach.metric]} does not depend on the threshold.`];
  if (view.since_change?.waits && !view.since_change.advice)
    return ["Cannot tell yet", `The events behind it get their labels after ${duration(view.since_change.waits)}.`];
  if (!view.advice && !view.since_change?.advice) return ["Cannot tell", prose(view.reasons.roc_auc)];
  const { advice, cuts } = view.since_change ?? view;
  if (!advice) return tooEarly();
  const value = view.figures[breach.metric];
  if (!view.since_change && isDefined(value) && meets(breach, value)) {
    const other = breach.window !== selection.window && link(selectionOf(breach), "Show the window of the breach");
    return ["Cannot tell", `This window as a whole (${windowName(selection.window)}) meets the objective. `, other];
  }
  const { meets_objectives: cut, best_recall_at_fpr: best } = advice;
  const window = view.since_change ? view.since_change.window : selection.window;
  const { version, is_whole_version: isWhole, evidence } = view.since_change ?? {};
  const span = [" (", window ? windowName(window) : isWhole ? "all events" : SINCE_CHANGE, inVersion(version), ")"];
  const partly = onlyPartlyScored({ cuts }, view.since_change ?? scope);
  if (!cut) {
    if (view.since_change && evidence < ENOUGH_TO_SAY_NO) return tooEarly();
    const closest = best && ` With FPR at most ${best.max_fpr}, the best recall is ${rate(best.recall)}.`;
    return ["No", "No useful threshold meets all the objectives", span, ".", closest, partly];
  }
  const button = thresholdButton(cut.threshold, String(cut.threshold), true);
  const gives = `${rate(cut.recall)}, FPR ${rate(cut.false_positive_rate)}, precision ${rate(cut.precision)}`;
  const alone = [selection.field && !shown.version && ` ${SEGMENT_ALONE}`, scope.incidents && ` ${BY_EVENT_ALONE}`];
  return cut.sure
    ? [["Yes, at ", button], `Recall ${gives}`, span, ".", partly, alone]
    : ["Cannot tell yet", "At ", button, `: recall ${gives}`, span, ". That is too close to be sure.", partly, alone];
}

// The four questions that follow an alert, answered for the breach on show.

const SINCE_CHANGE = "since the change began";
const ENOUGH_TO_SAY_NO = 20;

const answerIn = ({ answers }) => answers.find((each) => each.metric === asked.metric) ?? answers[0];

function showAnswers(shown) {
  const every = shown.view?.answers ?? [];
  const found = shown.view && answerIn(shown.view);
  const breach = shown.ownObjectives.find((each) => isBreach(each) && each.metric === found?.metric);
  const answer = (id, question, [brief, ...detail]) => tile({ id }, question, brief, detail);
  const others = every.map(({ metric }) => choice("metric", metric, metric === found.metric, METRIC_NAMES[metric]));
  fill(
    byId("answers"),
    breach && [
      every.length > 1 && el("div", { class: "filters" }, el("span", { class: "note" }, "Answers for"), others),
      el(
        "dl",
        {},
        answer("how-bad", "How bad?", howBad(breach, found)),
        answer("since-when", "Since when?", sinceWhen(breach, shown)),
        answer("where", "Where?", where(breach, found, shown)),
        answer("mend", "Would another threshold mend it?", mend(breach, found, shown)),
      ),
    ],
  );
}

function howBad(breach, { how_bad: { value, bound, cut_at: cutAt, version } }) {
  const isPerDay = breach.metric === "false_alarms_per_day";
  const words = isPerDay ? `${rate(value)} false alarms a day` : `${METRIC_NAMES[breach.metric]} ${rate(value)}`;
  const brief = el("span", { class: `mark ${breach.state}` }, words);
  const span = { onset: SINCE_CHANGE, recovery: "since it last recovered" }[cutAt] ?? windowName(breach.window);
  const whose = version !== breach.version && ["That is in version ", named(version), ". "];
  const atBest = `Allowing for chance, it is ${rate(bound)} at best (${span}).`;
  return [brief, whose, `It should be ${goalOf(breach)}. ${atBest}`];
}

function sinceWhen(breach, { changes, data, selection, version }) {
  const isWorse = (change) => change.after < change.before === breach.value < (breach.min ?? 0);
  const mayExplain = (change) =>
    change.version === null || breach.version === null || change.version === breach.version;
  const last = changes.findLast(
    (each) => each.metric === breach.metric && each.class === breach.class && mayExplain(each),
  );
  const change = (!selection.field || version) && last && isWorse(last) && (savedData || last.in_force) && last;
  // A canary's change is from the versions beside it to its own value, and so is not the whole model's.
  const isOfOthersToo = breach.version !== null && !change?.version;
  const subject = isOfOthersToo ? `The whole model's ${inSentence(breach.metric)}` : METRIC_NAMES[breach.metric];
  const moved = change && [
    ` ${subject} went from ${rate(change.before)} to ${rate(change.after)}`,
    withVersion(change),
  ];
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

function where(breach, found, shown) {
  const { selection, version, versionOf } = shown;
  if (selection.field && !version)
    return [[segmentName(selection), inVersion(breach.version)], "This segment has an objective of its own."];
  const blamed = version || versionOf({ field: "version", segment: found.since_change?.version });
  if (!blamed) return whereInSegments(breach, found, shown);
  const name = ["Version ", named(blamed.name)];
  const brief = version ? name : link({ ...selection, field: "version", segment: blamed.name }, name);
  const worst = found.since_change?.worst_segment ?? (savedData && found.worst_segment);
  if (!worst?.field || worst.metric !== breach.metric)
    return [brief, serviceOf(blamed, shown), worst && " No segment stands out."];
  return [
    [brief, ", ", toSegment(worst, selection)],
    serviceOf(blamed, shown),
    ` Over all versions, ${inSentence(breach.metric)} ${comparison(worst)}.`,
  ];
}

const comparison = ({ here, elsewhere }) => `is ${rate(here)} there, and ${rate(elsewhere)} elsewhere`;

function whereInSegments(breach, found, shown) {
  const { selection } = shown;
  if (BY_INCIDENT.includes(breach.metric)) return whereByIncident(breach, found, shown);
  if (!found.worst_segment) return ["No segments", prose("Set `segments` to break the figures down by a field.")];
  if (breach.metric === "flag_rate")
    return ["Not known", prose("An objective with `per_segment` judges each segment's flag rate.")];
  const worst = (found.since_change ?? found).worst_segment;
  if (!worst) return tooEarly();
  const own = `${isCountWindow(selection.window) ? "each segment's own " : ""}${windowName(selection.window)}`;
  const span = ` (${found.since_change ? SINCE_CHANGE : own})`;
  if (!worst.field)
    return ["No segment stands out", `None has a clearly worse ${inSentence(worst.metric)} than the rest${span}.`];
  const place = toSegment(worst, selection);
  const widespread = worst.metric === breach.metric && !meets(breach, worst.elsewhere);
  return [
    widespread ? ["Worst in ", place] : place,
    `${METRIC_NAMES[worst.metric]} ${comparison(worst)}`,
    `${widespread ? ", which also misses the objective" : ""}${span}.`,
  ];
}

const tooEarly = () => [`Cannot tell${YET}`, `Too few labelled events are known to have come ${SINCE_CHANGE}.`];

function mend(breach, { since_change: since }, shown) {
  const { view, scope, selection, model } = shown;
  if (BY_INCIDENT.includes(breach.metric)) return mendByIncident(shown);
  if (![...RATES, "flag_rate"].includes(breach.metric))
    return ["No", `${METRIC_NAMES[breach.metric]} does not depend on the threshold.`];
  if (since?.waits && !since.advice)
    return [`Cannot tell${YET}`, `The events behind it get their labels after ${duration(since.waits)}.`];
  if (!view.advice && !since?.advice) return ["Cannot tell", prose(view.reasons.roc_auc)];
  const { advice, cuts } = since ?? view;
  if (!advice) return tooEarly();
  const value = view.figures[breach.metric];
  if (!since && isDefined(value) && meets(breach, value)) {
    const other =
      breach.window !== selection.window &&
      link({ ...selectionOf(breach), metric: breach.metric }, "Show the window of the breach");
    return ["Cannot tell", `This window as a whole (${windowName(selection.window)}) meets the objective. `, other];
  }
  const { meets_objectives: cut, best_recall_at_fpr: best } = advice;
  const window = since ? since.window : selection.window;
  const { version, is_whole_version: isWhole, evidence } = since ?? {};
  const span = [" (", window ? windowName(window) : isWhole ? "all events" : SINCE_CHANGE, inVersion(version), ")"];
  const partly = onlyPartlyScored({ cuts }, since ?? scope);
  if (!cut) {
    if (since && evidence < ENOUGH_TO_SAY_NO) return tooEarly();
    const closest =
      best && ` With a false positive rate of at most ${best.max_fpr}, the best recall is ${rate(best.recall)}.`;
    return ["No", "No useful threshold meets all the objectives", span, ".", closest, partly];
  }
  const button = revealing("threshold", setter("threshold", cut.threshold, String(cut.threshold)));
  const gives = `${rate(cut.recall)}, false positive rate ${rate(cut.false_positive_rate)}, precision ${rate(cut.precision)}`;
  const alone = [selection.field && !shown.version && ` ${SEGMENT_ALONE}`, scope.incidents && ` ${BY_EVENT_ALONE}`];
  return cut.sure
    ? [["Yes, at ", button, " ", copyButton(ruleOf(model, cut.threshold))], `Recall ${gives}`, span, ".", partly, alone]
    : [`Cannot tell${YET}`, "At ", button, `: recall ${gives}`, span, ". That is too close to be sure.", partly, alone];
}

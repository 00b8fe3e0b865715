// The four questions that follow an alert, answered for the breach on show.

function showAnswers(shown) {
  const breach = shown.view && shown.ownObjectives.find((each) => each.state === "breached");
  const answer = (id, question, [brief, ...detail]) => tile({ id }, question, brief, detail);
  fill(
    byId("answers"),
    breach &&
      el(
        "dl",
        {},
        answer("how-bad", "How bad?", howBad(breach)),
        answer("since-when", "Since when?", sinceWhen(breach, shown)),
        answer("where", "Where?", where(breach, shown)),
        answer("mend", "Would another threshold mend it?", mend(breach, shown)),
      ),
  );
}

function howBad(breach) {
  const brief = el("span", { class: "mark breached" }, `${shortName(breach.metric)} ${rate(breach.value)}`);
  const atBest = `Allowing for chance, it is ${rate(breach.bound)} at best (${windowName(breach.window)}).`;
  return [brief, `It should be ${goalOf(breach)}. ${atBest}`];
}

function sinceWhen(breach, { changes, data, selection }) {
  const isWorse = (change) => change.after < change.before === "min" in breach;
  const last = changes.findLast((each) => each.metric === breach.metric && each.class === breach.class);
  const change = !selection.field && last && isWorse(last) && (savedData || last.in_force) && last;
  const moved = change && `${shortName(change.metric)} went from ${rate(change.before)} to ${rate(change.after)}`;
  if (isDefined(breach.since)) {
    const detected = change && isDefined(change.time) && ` ${moved}, detected at ${clock(change.time)}.`;
    return [`${duration(data.overview.time - breach.since)} ago`, `Breached since ${clock(breach.since)}.`, detected];
  }
  if (!change) return ["No clear start", "The file is judged whole, and no detected change dates this breach."];
  return [
    isDefined(change.time) ? clock(change.time) : `Event ${count(change.event)}`,
    `A change was detected then. ${moved}.`,
  ];
}

function where(breach, { view, selection }) {
  if (selection.field) return [segmentName(selection), "This segment has an objective of its own."];
  if (!view.segments) return ["No segments", prose("Set `segments` to break the figures down by a field.")];
  const { metric, rows } = view.segments;
  const worst = rows.find((row) => row.stands_out);
  const span = ` (${isCountWindow(selection.window) ? "each segment's own " : ""}${windowName(selection.window)})`;
  if (!worst) return ["No segment stands out", `None has a clearly worse ${inSentence(metric)} than the rest${span}.`];
  const place = link({ ...selection, field: worst.field, segment: worst.segment }, segmentName(worst));
  const widespread = metric === breach.metric && !meets(breach, worst.elsewhere);
  return [
    widespread ? ["Worst in ", place] : place,
    `${shortName(metric)} is ${rate(worst.rates[metric])} there, and ${rate(worst.elsewhere)} elsewhere`,
    `${widespread ? ", which also misses the objective" : ""}${span}.`,
  ];
}

function mend(breach, { view, scope, selection, data }) {
  if (!RATES.includes(breach.metric)) return ["No", `${METRIC_NAMES[breach.metric]} does not depend on the threshold.`];
  if (!view.advice) return ["Cannot tell", prose(view.reasons.roc_auc)];
  const value = view.figures[breach.metric];
  if (isDefined(value) && meets(breach, value)) {
    const other = breach.window !== selection.window && link(selectionOf(breach), "Show the window of the breach");
    return ["Cannot tell", `This window as a whole (${windowName(selection.window)}) meets the objective. `, other];
  }
  const { meets_objectives: cut, best_recall_at_fpr: best } = view.advice;
  const span = ` (${selection.field ? "this segment, " : ""}${windowName(selection.window)})`;
  const partly = onlyPartlyScored(view, scope);
  if (!cut) {
    const closest = best && ` With FPR at most ${best.max_fpr}, the best recall is ${rate(best.recall)}.`;
    return ["No", `No threshold meets all the objectives${span}.`, closest, partly];
  }
  const start = data.overview.time - (data.window_seconds[selection.window] ?? Infinity);
  return [
    ["Yes, near ", thresholdButton(cut.threshold, roughScore(cut.threshold), true)],
    `Recall ${rate(cut.recall)}, FPR ${rate(cut.false_positive_rate)}, precision ${rate(cut.precision)}${span}.`,
    partly,
    isDefined(breach.since) && start < breach.since && " That may include events from before the breach.",
  ];
}

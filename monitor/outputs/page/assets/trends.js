// Rates through the window, with their bounds, objectives, breaches and detected changes.

function showTrends(shown) {
  const { view, scope, selection, objectiveOn, menu, version } = shown;
  byId("trends").hidden = Boolean(scope.why_no_counts) && !view.review_trends;
  if (byId("trends").hidden) return;
  const versions = (version ? [version] : menu.versions).filter((each) => isDated(each, shown));
  for (const metric of RATES) {
    const isOfReviews = metric === "precision" && isReviewed(view);
    const trends = isOfReviews ? view.review_trends : view.trends;
    const [id, trend] = [`${metric}-trend`, trends?.rates[metric]];
    const ago = trends?.delay > 0 && `of predictions made ${duration(trends.delay)} earlier`;
    const heading = [`${METRIC_NAMES[metric]} over time`, (isOfReviews || ago) && [" ", el("small", {}, ago || "from reviews")]];
    const changes = shown.changes.filter(
      (each) => each.metric === metric && each.class === selection.class && !selection.field && !isOfReviews,
    );
    const source = { trends, changes, objective: objectiveOn(metric), versions };
    if (trend?.at.length) showChart(id, selection, heading, trendChart(source, metric));
    else if (scope.why_no_counts) byId(id).hidden = true;
    else if (trend || metric !== "precision")
      showChart(id, selection, heading, trend ? view.reasons[metric] : whyNoTrends(shown));
    else byId(id).hidden = true;
  }
}

function whyNoTrends({ scope, selection }) {
  if (scope.withheld) return WITHHELD;
  return selection.field
    ? "A segment keeps no history of all its events: choose another window."
    : "This window keeps no history.";
}

function trendChart({ trends, changes, objective, versions = [] }, metric) {
  const { timed, counts_every_event: countsEveryEvent, rates } = trends;
  const trend = rates[metric];
  const place = (at) => (timed ? onDateAxis(at) : at);
  const everyPlace = Object.values(rates).flatMap((each) => each.at);
  const [first, last] = [Math.min(...everyPlace), Math.max(...everyPlace)];
  const x = trend.at.map(place);
  const y = trend.hits.map((hits, index) => hits / trend.trials[index]);
  const isPerDay = metric === "false_alarms_per_day";
  const among = (trials) => (isPerDay ? `in ${duration(trials * 86400)}` : `of ${count(trials)}`);

  const detected = changes
    .map((each) => (timed ? each.time : countsEveryEvent ? each.event : null))
    .filter((at) => isDefined(at) && at >= first && at <= last);
  const shapes = detected.map((at) => upright(place(at), "ink", "dot"));
  const marks = versionMarks(timed ? versions : [], trends.delay, [first, last]);
  shapes.push(...marks.shapes);
  const tone = objective?.is_former ? "doubt" : "breached";
  const showsBreach = timed && isDefined(objective?.since) && objective.since < last;
  if (showsBreach) {
    const span = { x0: place(Math.max(objective.since, first)), x1: place(last), yref: "paper", y0: 0, y1: 1 };
    shapes.push({ type: "rect", ...span, fillcolor: faint(tone, 0.1), line: { width: 0 }, layer: "below" });
  }
  if (objective) {
    const line = { color: colour("breached"), width: 1.5, dash: "dash" };
    for (const y of limitsOf(objective)) shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line });
  }

  const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  const points = {
    x,
    y,
    mode: "lines+markers",
    line: { color: colour("right"), width: 2 },
    marker: { size: x.length > 30 ? 3 : 6 },
    text: y.map((value, index) => `${rate(value)} (${count(trend.hits[index])} ${among(trend.trials[index])})`),
    hovertemplate: "%{text}<extra></extra>",
  };
  if (x.length === 1) {
    points.error_y = {
      array: [trend.upper[0] - y[0]],
      arrayminus: [y[0] - trend.lower[0]],
      color: faint("right", 0.5),
    };
  }
  // An unseen trace sets the extent. A range would do so too, but would undo the reader's zoom whenever it changed.
  const top = isPerDay || metric === "false_positive_rate" ? Math.max(...trend.upper, objective?.max ?? 0) : 1;
  const extent = { x: [place(first), place(last)], y: [0, top], mode: "markers", opacity: 0, hoverinfo: "skip" };
  const counted = trends.of_reviews ? "reviews" : "labelled events";
  const xaxis = timed ? { type: "date" } : { type: "linear", title: `${counted}, in order of arrival` };
  if (first === last) Object.assign(xaxis, { tickvals: x, ticktext: [timed ? clock(last) : count(last)] });
  return {
    traces: [
      { ...edge, y: trend.lower },
      { ...edge, y: trend.upper, fill: "tonexty", fillcolor: faint("right", 0.16) },
      points,
      extent,
    ],
    layout: {
      shapes,
      annotations: marks.annotations,
      margin: { t: marks.annotations.length ? 18 : 6 },
      hovermode: "x",
      xaxis: { ...xaxis, showgrid: false },
      yaxis: { nticks: 7 },
    },
    legend: [
      legendKey("area", "right", "bounds"),
      objective && legendKey("dash", "breached", `objective: ${goalOf(objective)}`),
      showsBreach && legendKey("area", tone, "in breach"),
      detected.length > 0 && legendKey("dot", "ink", "change detected"),
      marks.legend,
    ],
  };
}

const LATEST_CHANGES = 8;

function showChanges({ changes, expectedChanges, selection }) {
  const latest = ({ length }) => length > LATEST_CHANGES && el("small", {}, `the latest ${LATEST_CHANGES}`);
  const none = `No ${expectedChanges.length ? "unexpected " : ""}change has been detected.`;
  card(
    "changes",
    selection && [title("Detected changes ", latest(changes)), changes.length ? changeTable("Changes", changes) : why(none)],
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

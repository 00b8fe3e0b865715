// Rates through the window, with their bounds and objectives, and what has happened meanwhile.

function showTrends(shown) {
  const { view, scope, selection, objectiveOn } = shown;
  byId("trends").hidden = Boolean(scope.why_no_counts) && !view.review_trends;
  if (byId("trends").hidden) return;
  for (const metric of RATES) {
    const isOfReviews = metric === "precision" && isReviewed(view);
    const trends = isOfReviews ? view.review_trends : view.trends;
    const [id, trend] = [`${metric}-trend`, trends?.rates[metric]];
    const ago = trends?.delay > 0 && `of predictions made ${duration(trends.delay)} earlier`;
    const heading = [
      `${METRIC_NAMES[metric]} over time`,
      (isOfReviews || ago) && [" ", el("small", {}, ago || "from reviews")],
    ];
    if (trend?.end.length) showChart(id, selection, heading, trendChart(shown, trends, metric, objectiveOn(metric)));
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

// Each point is a level line over the span that it covers, joined to the next unless a gap lies between them.
function trendChart(shown, trends, metric, objective) {
  const { timed, span, rates } = trends;
  const trend = rates[metric];
  const place = (at) => (timed ? onDateAxis(at) : at);
  const values = trend.hits.map((hits, index) => hits / trend.trials[index]);
  const isPerDay = metric === "false_alarms_per_day";
  const among = (trials) => (isPerDay ? `in ${duration(trials * 86400)}` : `of ${count(trials)}`);
  const covered = (index) =>
    [...new Set([trend.start[index], trend.end[index]].map(timed ? clock : count))].join(" to ");

  const runs = [];
  values.forEach((_, index) => (trend.after_gap[index] ? runs.push([index]) : runs.at(-1).push(index)));
  const xs = (run) => run.flatMap((index) => [place(trend.start[index]), place(trend.end[index])]);
  const ys = (run, levels) => run.flatMap((index) => [levels[index], levels[index]]);
  const band = {
    name: "bounds",
    x: runs.flatMap((run) => [...xs(run), ...xs(run).reverse(), null]),
    y: runs.flatMap((run) => [...ys(run, trend.upper), ...ys(run, trend.lower).reverse(), null]),
    mode: "lines",
    fill: "toself",
    fillcolor: faint("right", 0.16),
    line: { color: faint("right", 0.25), width: 1 }, // A point of one moment has no width to fill.
    hoverinfo: "skip",
  };
  const line = {
    name: "spans",
    x: runs.flatMap((run) => [...xs(run), null]),
    y: runs.flatMap((run) => [...ys(run, values), null]),
    mode: "lines",
    line: { color: colour("right"), width: 2 },
    hoverinfo: "skip",
  };
  const points = {
    name: "points",
    x: values.map((_, index) => place((trend.start[index] + trend.end[index]) / 2)),
    y: values,
    mode: "markers",
    marker: {
      color: colour("right"),
      opacity: 1,
      line: { width: 0 },
      size: runs.flatMap((run) => run.map(() => (run.length > 1 ? 2 : 6))),
    },
    text: values.map(
      (value, index) =>
        `${rate(value)} (${count(trend.hits[index])} ${among(trend.trials[index])})<br>${covered(index)}`,
    ),
    hovertemplate: "%{text}<extra></extra>",
  };
  // An unseen trace sets the extent. A range would do so too, but would undo the reader's zoom whenever it changed.
  const top = isPerDay || metric === "false_positive_rate" ? Math.max(...trend.upper, objective?.max ?? 0) : 1;
  const extent = { x: span.map(place), y: [0, top], mode: "markers", opacity: 0, hoverinfo: "skip" };
  const counted = trends.of_reviews ? "reviews" : "labelled events";
  const xaxis = timed ? { type: "date" } : { type: "linear", title: `${counted}, in order of arrival` };
  if (span[0] === span[1]) Object.assign(xaxis, { tickvals: points.x, ticktext: [covered(0)] });
  const { shapes, annotations, legend } = marksOn(shown, trends, metric, objective, place);
  return {
    traces: [band, line, points, extent],
    layout: {
      shapes,
      annotations,
      margin: { t: annotations.length ? 18 : 6 },
      hovermode: "x",
      hoverdistance: -1,
      xaxis: { ...xaxis, showgrid: false },
      yaxis: { nticks: 7 },
    },
    legend: [legendKey("area", "right", "bounds"), legend],
  };
}

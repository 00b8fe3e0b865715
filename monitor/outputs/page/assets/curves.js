// The ROC and PR curves, the score distributions and the reliability curve.

// Plotly writes a zoom into the range that it was given, so no two axes may share one.
const unitAxis = (text) => ({ title: text, range: [-0.03, 1.03] });
const unitAxes = (x, y) => ({ xaxis: unitAxis(x), yaxis: unitAxis(y) });
const subtitle = (label, value) => el("small", {}, ` ${label} ${rate(value)}`);

// `trial` is the slider's cut, if there are cuts.
function showCurves(shown, trial) {
  const { view, selection } = shown;
  const { figures, cuts } = view;
  const sources = { roc: cuts, pr: cuts, distribution: view.distribution, calibration: view.reliability };
  for (const [id, source] of Object.entries(sources)) byId(id).hidden = !source;
  if (cuts) {
    showChart(
      "roc",
      selection,
      ["ROC curve", subtitle("area", figures.roc_auc)],
      curve(shown, trial, "false_positive_rate", "recall"),
    );
    showChart(
      "pr",
      selection,
      ["PR curve", subtitle("area", figures.pr_auc)],
      curve(shown, trial, "recall", "precision"),
    );
  }
  if (view.distribution) showChart("distribution", selection, "Scores by class", histograms(shown, trial));
  if (view.reliability)
    showChart("calibration", selection, ["Calibration", subtitle("Brier", figures.brier)], reliability(view));
}

function curve({ view, objectiveOn }, trial, across, up) {
  const [cuts, figures] = [view.cuts, asPredicted(view)];
  const isRoc = up === "recall";
  const points = cuts.threshold.map((_, row) => cutAt(cuts, row));
  const prevalence = cuts.positives / (cuts.positives + cuts.negatives);
  const rates = `${shortName(across)} %{x:.3~g}, ${inSentence(up)} %{y:.3~g}<extra></extra>`;
  const line = {
    x: [0, ...points.map((each) => each[across])],
    y: [isRoc ? 0 : points[0].precision, ...points.map((each) => each[up])],
    text: ["nothing flagged", ...points.map((each) => `threshold ${each.threshold}`)],
    mode: "lines",
    line: { color: colour("right"), width: 2, shape: isRoc ? "linear" : "vh" },
    hovertemplate: `%{text}<br>${rates}`,
  };
  const marker = (name, values, symbol, hue, size) => ({
    name,
    x: [values[across]],
    y: [values[up]],
    mode: "markers",
    cliponaxis: false,
    marker: { symbol, size, color: colour(hue), line: { color: colour("card"), width: 1.5 } },
    hovertemplate: `${name}<br>${rates}`,
  });
  const hasOwn = isDefined(figures[across]) && isDefined(figures[up]);
  const allowed = (metric) => [objectiveOn(metric)?.min ?? 0, objectiveOn(metric)?.max ?? 1];
  const [[x0, x1], [y0, y1]] = [allowed(across), allowed(up)];
  const hasGoal = Boolean(objectiveOn(across) || objectiveOn(up));
  const goal = { type: "rect", x0, x1, y0, y1, fillcolor: faint("holds", 0.18), line: { width: 0 }, layer: "below" };
  return {
    traces: [
      guide([0, 1], isRoc ? [0, 1] : [prevalence, prevalence], "muted", "dot"),
      line,
      marker("slider", trial, "circle", "trial", 18),
      hasOwn && marker("as predicted", figures, "diamond", "ink", 10),
    ].filter(Boolean),
    layout: { ...unitAxes(METRIC_NAMES[across].toLowerCase(), up), shapes: hasGoal ? [goal] : [] },
    legend: [
      hasOwn && legendKey("diamond", "ink", "as predicted"),
      legendKey("circle", "trial", "slider"),
      legendKey("dot", "muted", "no skill"),
      hasGoal && legendKey("area", "holds", "objectives"),
    ],
  };
}

// Crowded scores come in bars of uneven width. These are drawn alike, and their axis is labelled with real scores.
function histograms(shown, trial) {
  const { even, edges, shares } = shown.view.distribution;
  const x = even ? edges : edges.map((_, index) => index);
  const series = [
    ["negatives", "wrong", ["actual ", named(restName(shown))]],
    ["positives", "right", ["actual ", named(shown.selection.class)]],
    ["predictions", "muted", "all predictions"],
  ].filter(([key]) => shares[key]);
  const bars = edges.slice(1).map((high, index) => `${roughScore(edges[index])} to ${roughScore(high)}`);
  const traces = series.map(([key, hue]) => ({
    type: "bar",
    x: bars.map((_, index) => (x[index] + x[index + 1]) / 2),
    y: shares[key],
    width: x[1] - x[0],
    customdata: bars,
    marker: { color: faint(hue, key === "predictions" ? 0.25 : 0.6) },
    hovertemplate: "%{y:.1%} score %{customdata}<extra></extra>",
  }));
  const xaxis = even ? { title: "score" } : { title: "score, spaced by rank", ...rankTicks(edges) };
  const shapes = trial ? [upright(even ? trial.threshold : rankOf(trial.threshold, edges), "trial", "solid")] : [];
  return {
    traces,
    layout: {
      barmode: "overlay",
      shapes,
      xaxis: { ...xaxis, showgrid: false },
      yaxis: { title: "share of the class", tickformat: ".0%" },
    },
    legend: [
      series.map(([, hue, label]) => legendKey("area", hue, label)),
      trial && legendKey("line", "trial", "slider"),
    ],
  };
}

function rankTicks(edges) {
  const tickvals = [...new Set([0, 1, 2, 3].map((step) => Math.round((step * (edges.length - 1)) / 3)))];
  const labels = (digits) => tickvals.map((index) => roughScore(edges[index], digits));
  const distinct = new Set(tickvals.map((index) => edges[index])).size;
  let digits = 2;
  while (new Set(labels(digits)).size < distinct && digits < 17) digits += 1;
  return { tickvals, ticktext: labels(digits), ticks: "outside" };
}

function rankOf(score, edges) {
  const bar = Math.max(
    0,
    edges.slice(0, -1).findLastIndex((edge) => edge <= score),
  );
  return bar + ((score / 2 - edges[bar] / 2) / (edges[bar + 1] / 2 - edges[bar] / 2) || 0);
}

function reliability({ reliability: [scores, observed, events], figures }) {
  const most = Math.max(...events);
  const points = {
    x: scores,
    y: observed,
    customdata: events.map(count),
    mode: "lines+markers",
    cliponaxis: false,
    line: { color: colour("right"), width: 2 },
    marker: { size: events.map((each) => 5 + 9 * Math.sqrt(each / most)), opacity: 1 },
    hovertemplate: "%{customdata} events score %{x:.3~g} on average<br>%{y:.1%} are of the class<extra></extra>",
  };
  return {
    traces: [guide([0, 1], [0, 1], "muted", "dot"), points],
    layout: unitAxes("mean score", "observed share"),
    legend: [
      legendKey("dot", "muted", "calibrated"),
      el("span", {}, `mean gap ${rate(figures.expected_calibration_error)}, log loss ${rate(figures.log_loss)}`),
    ],
  };
}

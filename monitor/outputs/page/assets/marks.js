// What is drawn over a trend: its objective, its breaches, detected changes, and where versions and settings changed.

const LETTERS = 26; // Marks that lie closer than this part of the chart share one.

function marksOn(shown, trends, metric, objective, place) {
  const layers = [breachesOn, objectiveOver, changesOn, lettersOn].map((layer) =>
    layer({ ...shown, ...trends, metric, objective, place }),
  );
  const all = (key) => layers.flatMap((each) => each[key] ?? []);
  return { shapes: all("shapes"), annotations: all("annotations"), legend: all("legend") };
}

const isOfClass = (each, { metric, selection }) => BY_INCIDENT.includes(metric) || each.class === selection.class;

// The record keeps a version's breach as the whole model's, with the version beside it.
function breachesOn(chart) {
  const { breaches, selection, version, metric, timed, span, place } = chart;
  const isHere = (each) =>
    version
      ? each.version === version.name && !selectionOf(each).field
      : selectionOf(each).field === selection.field && selectionOf(each).segment === selection.segment;
  const shapes = breaches
    .filter((each) => timed && each.metric === metric && isOfClass(each, chart) && isHere(each))
    .map(({ started, ended }) => [Math.max(started, span[0]), Math.min(ended ?? Infinity, span[1])])
    .filter(([start, end]) => start <= end)
    .map(([start, end]) => ({
      type: "rect",
      ...{ x0: place(start), x1: place(end), yref: "paper", y0: 0, y1: 1, layer: "below" },
      fillcolor: faint("breached", 0.12),
      line: { color: faint("breached", 0.25), width: 1 }, // A short breach on a long chart has no width to fill.
    }));
  return { shapes, legend: shapes.length > 0 && legendKey("area", "breached", "in breach") };
}

function revisionsOf(chart) {
  const { menu, metric, objective, selection, version, timed, span } = chart;
  const perSegment = Boolean(objective ? selectionOf(objective).field : selection.field) && !version;
  const isOwn = (each) => each.subject === metric && each.per_segment === perSegment && isOfClass(each, chart);
  return menu.revisions.filter((each) => timed && isOwn(each) && each.time > span[0] && each.time <= span[1]);
}

// Each limit is drawn for as long as it was in force.
function objectiveOver(chart) {
  const { objective, span, place } = chart;
  const revisions = revisionsOf(chart);
  const edges = [span[0], ...revisions.map((each) => each.time), span[1]];
  const line = { color: colour("breached"), width: 1.5, dash: "dash" };
  const shapes = [...revisions.map((each) => each.before), objective ?? {}].flatMap((limits, index) => {
    const across = revisions.length
      ? { x0: place(edges[index]), x1: place(edges[index + 1]) }
      : { xref: "paper", x0: 0, x1: 1 };
    return limitsOf(limits).map((y) => ({ type: "line", ...across, y0: y, y1: y, line }));
  });
  return { shapes, legend: objective && legendKey("dash", "breached", `objective: ${goalOf(objective)}`) };
}

function changesOn({
  changes,
  selection,
  metric,
  timed,
  counts_every_event: countsEveryEvent,
  of_reviews: isOfReviews,
  span,
  place,
}) {
  const shapes = changes
    .filter((each) => each.metric === metric && each.class === selection.class && !selection.field && !isOfReviews)
    .map((each) => (timed ? each.time : countsEveryEvent ? each.event : null))
    .filter((at) => isDefined(at) && at >= span[0] && at <= span[1])
    .map((at) => upright(place(at), "ink", "dot"));
  return { shapes, legend: shapes.length > 0 && legendKey("dot", "ink", "change detected") };
}

// No name may reach Plotly, so each mark has a letter, which the legend explains.
// What changes the predictions reaches the chart with their labels, `delay` seconds later.
function lettersOn(chart) {
  const { menu, version, timed, delay, span, place } = chart;
  const [first, last] = span.map((at) => at - delay);
  const versions = (version ? [version] : menu.versions).filter(
    (each) => timed && isDated(each, chart) && each.first <= last && each.last >= first,
  );
  const earlier = versions.filter((each) => each.first <= first).map((each) => each.name);
  const lag = (revision) => (revision.subject === "threshold" ? delay : 0);
  const revisions = menu.revisions.filter(
    (each) => timed && each.time + lag(each) > span[0] && each.time + lag(each) <= span[1],
  );
  const happenings = [
    ...versions
      .filter((each) => each.first > first)
      .map((each) => [each.first + delay, ["version ", named(each.name), " began"]]),
    ...revisions.map((each) => [each.time + lag(each), revisionInWords(each)]),
  ].sort(([one], [other]) => one - other);
  const groups = [];
  for (const [time, words] of happenings) {
    if (time - groups.at(-1)?.time <= (last - first) / LETTERS) groups.at(-1).words.push("; ", words);
    else groups.push({ time, words: [words] });
  }
  const marks = groups.map(({ time, words }, index) => ({
    x: place(time),
    text: String.fromCharCode(65 + index),
    words,
  }));
  return {
    shapes: marks.map(({ x }) => ({ ...upright(x, "muted", "solid"), opacity: 0.6, layer: "below" })),
    annotations: marks.map(({ x, text }) => ({ x, text, yref: "paper", y: 1, yanchor: "bottom", showarrow: false })),
    legend: [
      earlier.length > 0 && el("span", {}, versionList("version", earlier.reverse())),
      marks.map(({ text, words }) => el("span", {}, el("b", {}, text), " ", words)),
    ],
  };
}

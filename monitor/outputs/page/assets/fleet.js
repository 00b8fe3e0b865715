// All the models at a glance, the worst first.

const SPARK = { width: 132, height: 34, edge: 3 };

function showFleet({ data, selection }) {
  if (selection || !data.fleet.length) return card("fleet");
  const metrics = Object.keys(METRIC_NAMES).filter((metric) => data.fleet.some((row) => metric in row.rates));
  const age = (time) => (isDefined(time) ? `${duration(data.overview.time - time)} ago` : "none");
  const isOverdue = ({ headline }, kind) => headline.cautions.some((each) => each.kind === kind);
  const ageCell = (row, time, kind) => el("span", { class: isOverdue(row, kind) && "mark doubtful" }, age(time));
  const columns = [
    ["State", ({ headline }) => stateLabel(headline.state)],
    ["Model", modelCell],
    ...metrics.map((metric) => [
      shortName(metric),
      ({ rates, limits }) => (isDefined(rates[metric]) ? judged(rates[metric], limits[metric]) : "–"),
    ]),
    ["Trend", ({ trend, limits }) => (trend?.end.length ? sparkline(trend, limits[trend.metric]) : "–")],
    ...(IS_FILE
      ? []
      : [
          ["Last event", (row) => ageCell(row, row.last_event, "no_events")],
          ["Last label", (row) => ageCell(row, row.last_label, "no_labels")],
        ]),
  ];
  const rows = data.fleet.map((row) => ({
    class: row.headline.cautions.length > 0 && "unvouched",
    cells: columns.map(([label, cell]) => el("div", { "data-label": label }, cell(row))),
  }));
  const header = columns.map(([label]) => label);
  return card("fleet", listTable("Models", header, rows, 2));
}

function modelCell({ selection, headline }) {
  const [, , ...verdict] = headline.words;
  const place = [
    selection.class !== null && ["class ", named(selection.class), ", "],
    selection.field && [segmentName(selection), ", "],
    windowName(selection.window),
  ];
  return [
    link({ model: selection.model }, named(selection.model)),
    (!["holds", "unjudged"].includes(headline.state) || verdict.length > 1) && inWords(verdict),
    el("div", { class: "note" }, place),
  ];
}

// The axis spans the values and the limit, and at least half of the room for error, so that noise stays small.
function sparkline(trend, limits) {
  const values = trend.hits.map((hits, index) => hits / trend.trials[index]);
  const levels = [...values, ...(limits ? limitsOf(limits) : [])];
  const [lowest, highest] = [Math.min(...levels), Math.max(...levels)];
  const room = trend.metric === "false_positive_rate" ? highest : 1 - lowest;
  const height = Math.max(highest - lowest, room / 2) || 1;
  const [first, last] = trend.span;
  const along = (share, length) => (SPARK.edge + share * (length - 2 * SPARK.edge)).toFixed(1);
  const x = (at) => along(last > first ? (at - first) / (last - first) : 1, SPARK.width);
  const y = (value) => along(0.5 - (value - (lowest + highest) / 2) / height, SPARK.height);
  const steps = values.map(
    (value, index) =>
      `${trend.after_gap[index] ? "M" : "L"}${x(trend.start[index])} ${y(value)}H${x(trend.end[index])}`,
  );
  const caption = `${inSentence(trend.metric)}, ${windowName(trend.window)}`;
  return [
    el(
      "svg",
      {
        class: "spark",
        width: SPARK.width,
        viewBox: `0 0 ${SPARK.width} ${SPARK.height}`,
        role: "img",
        "aria-label": caption,
      },
      limits && limitsOf(limits).map((limit) => el("path", { class: "limit", d: `M0 ${y(limit)}H${SPARK.width}` })),
      el("path", { d: steps.join("") }),
    ),
    el("div", { class: "note" }, caption),
  ];
}

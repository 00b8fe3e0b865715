// The model's releases: which serve, how each fares, and where each began on a chart.

// A file without times cannot tell.
const isDated = (version, { data }) => Boolean(version?.is_release) && isDefined(data.overview.time);
const serves = (version, shown) => isDated(version, shown) && version.serves;

function versionList(noun, names) {
  return [`${noun}${names.length > 1 ? "s" : ""} `, names.map((name, index) => [index > 0 && ", ", named(name)])];
}

function serviceOf(version, shown) {
  if (!version.is_release) return "These events are of earlier versions, or of none.";
  if (!isDated(version, shown)) return "The file has no times, so it does not say whether this version serves.";
  return version.serves
    ? `This version serves, since ${clock(version.first)}.`
    : `This version no longer serves. It did from ${clock(version.first)} to ${clock(version.last)}.`;
}

function showVersions(shown) {
  const { view, selection, objectives, versionOf } = shown;
  const rows = view.versions ?? [];
  if (!rows.length) return card("versions");
  const names = knownRates(view, rows);
  const limitsOn = (metric) =>
    objectives.find((each) => each.metric === metric && each.class === selection.class && !selectionOf(each).field);
  const cell = (value, metric) => (isDefined(value) ? judged(value, limitsOn(metric)) : "–");
  const sizes = [["predictions", "Predictions"], ...sizeColumns(view, rows)];
  const tableRows = rows.map((row) => {
    const [part, version] = [{ field: row.field, segment: row.segment }, versionOf(row)];
    const until = version.serves ? el("b", {}, "serves") : clock(version.last);
    return {
      current: isPartOf(part, selection),
      cells: [
        link({ ...selection, ...part }, named(row.segment)),
        ...(isDated(version, shown) ? [clock(version.first), until] : ["", ""]),
        cell(row.flag_rate, "flag_rate"),
        ...names.map((name) => (row.withheld.includes(name) ? "withheld" : cell(row.rates[name], name))),
        ...sizes.map(([key]) => count(row[key])),
      ],
    };
  });
  const header = ["Version", "From", "Until", "Flag rate", ...names.map(shortName), ...sizes.map(([, label]) => label)];
  return card(
    "versions",
    title("Versions ", el("small", {}, "in this window, the newest first")),
    listTable("Versions", header, tableRows, 3),
    isCountWindow(selection.window) && note("Each version has its own window of this size."),
    selection.field && note(link({ ...selection, field: null, segment: null }, "Back to the whole model")),
  );
}

// No name may reach Plotly, so each mark has a letter, which the legend explains.
// A version's events reach the chart `delay` seconds after its predictions.
function versionMarks(versions, delay, [first, last]) {
  const onChart = versions.filter((each) => each.first + delay <= last && each.last + delay >= first).reverse();
  const earlier = onChart.filter((each) => each.first + delay <= first).map((each) => each.name);
  const marks = onChart
    .filter((each) => each.first + delay > first)
    .map((each, index) => ({ ...each, x: onDateAxis(each.first + delay), text: String.fromCharCode(65 + index) }));
  return {
    shapes: marks.map(({ x }) => ({ ...upright(x, "muted", "solid"), opacity: 0.6, layer: "below" })),
    annotations: marks.map(({ x, text }) => ({ x, text, yref: "paper", y: 1, yanchor: "bottom", showarrow: false })),
    legend: [
      earlier.length > 0 && el("span", {}, versionList("version", earlier)),
      marks.map(({ text, name }) => el("span", {}, el("b", {}, text), " version ", named(name), " began")),
    ],
  };
}

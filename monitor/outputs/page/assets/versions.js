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
  const { view, peers, selection, limitsOn, versionOf } = shown;
  const rows = peers.versions;
  if (!rows.length) return card("versions");
  const columns = [
    ...knownMetrics(view, rows).map((name) => rateColumn(name, (row) => limitsOn(name, selection.class, row))),
    countColumn("predictions", "Predictions"),
    ...sizeColumns(view, rows),
  ];
  const tableRows = rows.map((row) => {
    const version = versionOf(row);
    const until = version.serves ? el("b", {}, "serves") : clock(version.last);
    return {
      current: isOnShow(selection)(row),
      cells: [
        link({ ...selection, field: row.field, segment: row.segment }, named(row.segment)),
        ...(isDated(version, shown) ? [clock(version.first), until] : ["", ""]),
        ...columns.map(({ cell }) => cell(row)),
      ],
    };
  });
  return card(
    "versions",
    title("Versions ", el("small", {}, "in this window, the newest first")),
    listTable("Versions", ["Version", "From", "Until", ...columns.map(({ label }) => label)], tableRows, 3),
    isCountWindow(selection.window) && note("Each version has its own window of this size."),
    selection.field && note(backToWhole(selection)),
  );
}

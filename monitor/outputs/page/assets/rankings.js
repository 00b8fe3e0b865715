// Every class and every segment, the worst first, in tables that the reader can sort.

const BY_NAME = new Intl.Collator("en", { numeric: true });

// A column is {id, label, cell, value}. `sign` is -1 if the largest values are the worst, or the most telling.
// The URL's `key` holds the column that is sorted by, behind a minus if the order is reversed.
function sortableTable(label, key, columns, rows, isCurrent) {
  const isReversed = Boolean(asked[key]?.startsWith("-"));
  const chosen = columns.find(({ id }) => id === asked[key]?.replace(/^-/, ""));
  const direction = (chosen?.sign ?? 1) * (isReversed ? -1 : 1);
  const compare = (one, other) => {
    const [ours, theirs] = [one, other].map(chosen.value);
    if (!isDefined(ours) || !isDefined(theirs)) return isDefined(theirs) - isDefined(ours);
    return direction * (typeof ours === "string" ? BY_NAME.compare(ours, theirs) : ours - theirs);
  };
  const header = columns.map((column) => {
    if (column !== chosen) return setter(key, column.id, column.label);
    return setter(key, isReversed ? null : `-${column.id}`, column.label, direction > 0 ? " ▲" : " ▼");
  });
  const ordered = chosen ? rows.toSorted(compare) : rows;
  const table = listTable(
    label,
    header,
    ordered.map((row) => ({ current: isCurrent(row), cells: columns.map(({ cell }) => cell(row)) })),
  );
  table.classList.add("tall");
  table
    .querySelectorAll("th")
    [columns.indexOf(chosen)]?.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  return table;
}

const countColumn = (id, label, none = "") => ({
  id,
  label,
  sign: -1,
  value: (row) => row[id],
  cell: (row) => (isDefined(row[id]) ? count(row[id]) : none),
});

const segmentColumn = (selection) => ({
  id: "name",
  label: "Segment",
  value: ({ field, segment }) => `${field} ${segment}`,
  cell: (row) => toSegment(row, selection),
});
const isOnShow = (selection) => (row) => isPartOf({ field: row.field, segment: row.segment }, selection);

function rateColumn(metric, limitsOfRow) {
  const cell = (row) => {
    if (row.withheld.includes(metric)) return "withheld";
    const shownRate = isDefined(row.rates[metric]) ? judged(row.rates[metric], limitsOfRow(row)) : "–";
    return row.stands_out?.includes(metric) ? el("mark", {}, shownRate) : shownRate;
  };
  const sign = ["false_positive_rate", "flag_rate"].includes(metric) ? -1 : 1;
  return { id: metric, label: shortName(metric), sign, value: (row) => row.rates[metric], cell };
}

// While only the reviews have come, only their columns are shown.
const hasOnlyReviews = (view, rows) => isReviewed(view) && !rows.some((row) => row.labelled);
const knownMetrics = (view, rows) =>
  Object.keys(rows[0].rates).filter((each) => ["precision", "flag_rate"].includes(each) || !hasOnlyReviews(view, rows));
const sizeColumns = (view, rows) =>
  present([
    isReviewed(view) && countColumn("reviews", "Reviews"),
    !hasOnlyReviews(view, rows) && [countColumn("positives", "Positives"), countColumn("labelled", "Labelled")],
  ]);

const howRanked = (key, metric) =>
  asked[key]
    ? [setter(key, null, "Rank them by evidence again"), ". "]
    : `Those that miss an objective come first. The rest are ranked by the best ${inSentence(metric)} that the ` +
      "evidence allows, so a few unlucky events do not top the list. Choose a heading to sort by it. ";

function showSegments({ view, scope, peers, selection, limitsOn, version }) {
  if (!peers.segments || (scope.why_no_counts && !isReviewed(view) && !selection.field)) return card("segments");
  const { metric, rows } = peers.segments;
  const rates = knownMetrics(view, rows).map((name) => rateColumn(name, (row) => limitsOn(name, selection.class, row)));
  const columns = [segmentColumn(selection), ...rates, ...sizeColumns(view, rows)];
  return card(
    "segments",
    title("Segments ", el("small", {}, count(rows.length))),
    sortableTable("Segments", "segments_by", columns, rows, isOnShow(selection)),
    note(
      howRanked("segments_by", metric),
      rows.some((row) => row.stands_out.length) && [
        "A ",
        el("mark", {}, "marked"),
        " rate is clearly worse than in the rest. ",
      ],
      isCountWindow(selection.window) && "Each segment has its own window of this size, so they span different times. ",
      version && "They hold the events of all versions. ",
      backToWhole(selection),
    ),
  );
}

function showClasses({ scope, selection, limitsOn }) {
  const rows = scope.classes;
  if (scope.why_no_counts || !rows.length) return card("classes");
  const toClass = (row) => link({ ...selection, class: row.class }, named(row.class));
  const columns = [
    { id: "name", label: "Class", value: (row) => row.class, cell: toClass },
    ...Object.keys(rows[0].rates).map((name) => rateColumn(name, (row) => limitsOn(name, row.class, selection))),
    countColumn("positives", "Events"),
  ];
  return card(
    "classes",
    title("Classes ", el("small", {}, count(rows.length))),
    sortableTable("Classes", "classes_by", columns, rows, (row) => row.class === selection.class),
    note(howRanked("classes_by", "recall")),
  );
}

// The segments in which the class fares worst.

// While only the reviews have come, only their columns are shown.
const hasOnlyReviews = (view, rows) => isReviewed(view) && !rows.some((row) => row.labelled);
const knownRates = (view, rows) => (hasOnlyReviews(view, rows) ? ["precision"] : RATES);
const sizeColumns = (view, rows) =>
  [isReviewed(view) && ["reviews", "Reviews"], !hasOnlyReviews(view, rows) && ["labelled", "Labelled"]].filter(Boolean);

function showSegments({ view, scope, selection, objectives, version }) {
  if (!view.segments || (scope.why_no_counts && !isReviewed(view) && !selection.field)) return card("segments");
  const { metric, of, rows } = view.segments;
  const objectiveOn = (name, row) => {
    const candidates = objectives.filter((each) => each.metric === name && each.class === selection.class);
    const own = candidates.find(
      (each) => selectionOf(each).field === row.field && selectionOf(each).segment === row.segment,
    );
    return own ?? candidates.find((each) => !selectionOf(each).field);
  };
  const names = knownRates(view, rows);
  const cell = (row, name) => {
    const value = row.rates[name];
    if (row.withheld.includes(name)) return "withheld";
    const shownRate = judged(value, objectiveOn(name, row));
    return name === metric && isDefined(value)
      ? el("span", { class: "barred", "--share": value }, shownRate)
      : shownRate;
  };
  const tableRows = rows.map((row) => {
    const part = { field: row.field, segment: row.segment };
    return {
      current: isPartOf(part, selection),
      cells: [
        link({ ...selection, ...part }, segmentName(row)),
        ...names.map((name) => cell(row, name)),
        ...sizeColumns(view, rows).map(([key]) => count(row[key])),
      ],
    };
  });
  const anyUndefined = rows.some((row) => names.some((name) => !row.withheld.includes(name) && !isDefined(row.rates[name])));
  return card(
    "segments",
    title(
      `Worst segments by ${inSentence(metric)} `,
      rows.length < of && el("small", {}, `${rows.length} of ${count(of)}`),
    ),
    listTable("Segments", ["Segment", ...names.map(shortName), ...sizeColumns(view, rows).map(([, label]) => label)], tableRows),
    note(
      "Ranked by the best value that the evidence allows, so a few unlucky events do not top the list. ",
      isCountWindow(selection.window) && "Each segment has its own window of this size, so they span different times. ",
      version && "They hold the events of all versions. ",
      anyUndefined && "An undefined rate has no events to be taken over. ",
      selection.field && link({ ...selection, field: null, segment: null }, "Back to the whole model"),
    ),
  );
}

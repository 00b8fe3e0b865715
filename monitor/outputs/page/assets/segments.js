// The segments in which the class fares worst.

function showSegments({ view, scope, selection, objectives }) {
  if (!view.segments || (scope.why_no_counts && !selection.field)) return card("segments");
  const { metric, of, rows } = view.segments;
  const objectiveOn = (name, row) => {
    const candidates = objectives.filter((each) => each.metric === name && each.class === selection.class);
    const own = candidates.find(
      (each) => selectionOf(each).field === row.field && selectionOf(each).segment === row.segment,
    );
    return own ?? candidates.find((each) => !selectionOf(each).field);
  };
  const cell = (row, name) => {
    const value = row.rates[name];
    if (row.withheld) return "withheld";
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
        ...RATES.map((name) => cell(row, name)),
        count(row.labelled),
      ],
    };
  });
  const anyUndefined = rows.some((row) => !row.withheld && !Object.values(row.rates).every(isDefined));
  return card(
    "segments",
    title(
      `Worst segments by ${inSentence(metric)} `,
      rows.length < of && el("small", {}, `${rows.length} of ${count(of)}`),
    ),
    listTable("Segments", ["Segment", ...RATES.map(shortName), "Labelled"], tableRows),
    note(
      "Ranked by the best value that the evidence allows, so a few unlucky events do not top the list. ",
      isCountWindow(selection.window) && "Each segment has its own window of this size, so they span different times. ",
      anyUndefined && "An undefined rate has no events to be taken over. ",
      selection.field && link({ ...selection, field: null, segment: null }, "Back to the whole model"),
    ),
  );
}

// The latest misses and false alarms, one by one.

const EXAMPLES = { fn: "Misses", fp: "False alarms" };

function showExamples({ examples, selection, view, scope }) {
  if (!examples) return card("examples");
  if (examples.why_none) return card("examples", title("Latest errors"), why(examples.why_none));
  const isAboutFlags = ["false_positive_rate", "precision"].includes(answerIn(view)?.metric);
  const usual = (isAboutFlags || !examples.fn.length) && examples.fp.length ? "fp" : "fn";
  const outcome = Object.hasOwn(EXAMPLES, asked.examples) ? asked.examples : usual;
  const rows = examples[outcome];
  if (scope.why_no_counts && !examples.fn.length && !examples.fp.length) return card("examples");
  const has = (key) => rows.some((row) => isDefined(row[key]));
  const other = outcome === "fn" ? ["Predicted", "predicted"] : ["Actual", "actual"];
  const columns = [
    has("position") && ["Position", ({ position }) => named(position ?? "not known")],
    has("id") && ["Id", ({ id }) => named(id ?? "")],
    scope.class_count > 2 && [other[0], (row) => named(row[other[1]])],
    has("time") && ["Time", ({ time }) => (isDefined(time) ? clock(time) : "–")],
    has("score") && [
      "Score",
      ({ score }) => (isDefined(score) ? el("span", { title: score }, roughScore(score, 6)) : "–"),
    ],
  ].filter(Boolean);
  const header = columns.map(([label]) => label);
  const cells = rows.map((row) => ({ cells: columns.map(([, cell]) => cell(row)) }));
  const filters = Object.entries(EXAMPLES).map(([key, label]) => choice("examples", key, key === outcome, label));
  return card(
    "examples",
    title(
      "Latest errors of class ",
      named(selection.class),
      " ",
      rows.length > 0 && el("small", {}, `the newest ${count(rows.length)}, from any window`),
    ),
    el("div", { class: "filters" }, filters),
    rows.length
      ? listTable(EXAMPLES[outcome], header, cells, header.length - has("time") - has("score"))
      : why(view.figures[outcome] > 0 ? "None is on record: they came before examples were kept." : "There are none."),
  );
}

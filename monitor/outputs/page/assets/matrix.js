// The confusion matrix as a heat map, and what stands in for it when classes are many.

const ROOMY_CLASSES = 5;
const ROWS_BESIDE_A_MATRIX = 6;
const OUTCOME_NAMES = [
  ["caught", "missed"],
  ["false alarms", "rightly passed"],
];

function showConfusion({ scope, view, selection, model }) {
  const { matrix, why_no_counts: reason, class_count: classes } = scope;
  byId("confusion").classList.toggle("large", classes > 10 && !reason);
  if (reason || !matrix) card("confusion");
  else {
    const isBinary = matrix.classes.length === 2 && matrix.classes.includes(model.positive);
    const order = matrix.classes.map((_, index) => index);
    if (isBinary && matrix.classes[1] === model.positive) order.reverse();
    const rows = order.map((actual) => order.map((predicted) => matrix.rows[actual][predicted]));
    const labels = order.map((index) => matrix.classes[index]);
    card(
      "confusion",
      title("Confusion matrix"),
      heatMap(labels, rows, { byRow: !scope.withheld, outcomes: isBinary, chosen: selection.class }),
      note(
        "Rows are actual classes and columns predicted ones. ",
        scope.withheld ? "Shaded by count." : "Shaded by share of the row.",
        scope.logged && " Counts are weighted.",
      ),
    );
  }
  const isMany = !reason && classes > ROOMY_CLASSES;
  card("confusions", isMany && commonestConfusions(scope, selection));
  card("own-confusions", isMany && ownConfusions(view, selection));
  byId("breakdowns").className = isMany && !matrix ? "row" : "stack";
}

// A share of a row is a rate, so where rates are withheld the shade follows the count.
function heatMap(labels, rows, { byRow, outcomes, chosen }) {
  const dense = labels.length > ROOMY_CLASSES;
  const largest = Math.max(...rows.flat());
  const header = (scope, role, label) =>
    el("th", { scope, title: label, class: label === chosen && "chosen" }, !dense && `${role} `, named(label));
  const cell = (events, actual, predicted) => {
    const total = rows[actual].reduce((sum, each) => sum + each);
    const share = events && events / (byRow ? total : largest);
    const caption = [outcomes && OUTCOME_NAMES[actual][predicted], byRow && total > 0 && percent(share)].filter(
      Boolean,
    );
    const attributes = {
      class: actual === predicted && "right",
      title: `Actual ${labels[actual]}, predicted ${labels[predicted]}: ${count(events)}`,
      "--share": Math.sqrt(share).toFixed(3), // The root keeps rare errors visible.
    };
    return el(
      "td",
      attributes,
      (events > 0 || !dense) && el("b", {}, count(events)),
      !dense && caption.map((each) => el("small", {}, each, " ")),
    );
  };
  const table = el(
    "table",
    { class: dense ? "matrix dense" : "matrix" },
    el("colgroup", {}, el("col")),
    el(
      "thead",
      {},
      el(
        "tr",
        {},
        el("th"),
        labels.map((label) => header("col", "predicted", label)),
      ),
    ),
    el(
      "tbody",
      {},
      rows.map((row, actual) =>
        el(
          "tr",
          {},
          header("row", "actual", labels[actual]),
          row.map((events, predicted) => cell(events, actual, predicted)),
        ),
      ),
    ),
  );
  return scrolls("Confusion matrix", table);
}

function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return share < 1 && share > 0.999 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

function confusionTable(label, confusions, selection) {
  const toClass = (name) => link({ ...selection, class: name }, named(name));
  const rows = confusions.map(([actual, predicted, events]) => ({
    cells: [toClass(actual), toClass(predicted), count(events)],
  }));
  return listTable(label, ["Actual", "Predicted", "Events"], rows, 2);
}

function commonestConfusions({ confusions, matrix, class_count: classes }, selection) {
  const listed = matrix ? confusions.slice(0, ROWS_BESIDE_A_MATRIX) : confusions;
  return [
    title("Commonest confusions"),
    listed.length ? confusionTable("Commonest confusions", listed, selection) : why("No prediction was wrong."),
    !matrix && note(`With ${count(classes)} classes, the whole matrix is too large to draw.`),
  ];
}

function ownConfusions({ confusions }, selection) {
  const table = confusions.length > 0 && confusionTable("Confusions of this class", confusions, selection);
  return [
    title("Confusions of ", named(selection.class), " ", table && el("small", {}, "its misses, then its false alarms")),
    table || why("This class was never missed, or predicted wrongly."),
  ];
}

// The leading figures of the view, and the list of all of them.

const AREAS = ["roc_auc", "pr_auc"];

function showFigures({ selection, scope, view, objectiveOn }) {
  fill(
    byId("subject"),
    selection.class === null ? "No class yet" : [scope.incidents ? "By event: class " : "Class ", named(selection.class)],
    selection.field && [" where ", segmentName(selection)],
    `, ${windowName(selection.window)} `,
    el(
      "small",
      {},
      `${plural(scope.predictions, "prediction")}, ${count(scope.labelled)} labelled. Bounds are below each figure.`,
    ),
  );
  const { figures, reasons } = view;
  const figure = (metric, value, reason, detail) => {
    const attributes = { "data-metric": metric, class: isDefined(value) ? "" : "undefined" };
    return tile(
      attributes,
      METRIC_NAMES[metric],
      judged(value, objectiveOn(metric)),
      isDefined(value) ? detail : prose(reason),
    );
  };
  const ofClass = (metric) => figure(metric, figures[metric], reasons[metric], figureDetail(metric, figures));
  fill(
    byId("figures"),
    scope.why_no_counts
      ? tile(
          { class: "undefined wide" },
          "Recall, false positive rate, precision",
          "undefined",
          prose(scope.why_no_counts),
        )
      : [...RATES, "f1"].map(ofClass),
    AREAS.filter((metric) => view.distribution || objectiveOn(metric)).map(ofClass),
    !scope.why_no_counts && figure("accuracy", scope.figures.accuracy, WITHHELD, "over all classes"),
  );
}

function figureDetail(metric, figures) {
  const [lower, upper] = [figures[`${metric}_lower`], figures[`${metric}_upper`]];
  return isDefined(lower) ? `${rate(lower)} to ${rate(upper)}` : "of precision and recall";
}

function showEveryFigure({ scope, view }) {
  const details = byId("every-figure");
  details.hidden = !view;
  if (!view) return;
  const list = (heading, figures) => {
    const pairs = Object.entries(figures).map(([key, value]) => [el("code", {}, key), String(value ?? "undefined")]);
    return el("div", {}, title(heading), facts(pairs));
  };
  fill(
    details.lastElementChild,
    el(
      "div",
      { class: "row" },
      scope.incidents && list("By incident", scope.incidents.figures),
      list("This class", view.figures),
      list("All classes", scope.figures),
    ),
  );
}

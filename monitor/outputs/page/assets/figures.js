// The leading figures of the view, and the list of all of them.

const LEADING_FIGURES = [...RATES, "f1", "roc_auc", "pr_auc"];

function showFigures({ selection, scope, view, objectiveOn }) {
  fill(
    byId("subject"),
    selection.class === null ? "No class yet" : ["Class ", named(selection.class)],
    selection.field && [" where ", segmentName(selection)],
    `, ${windowName(selection.window)} `,
    el("small", {}, `${plural(scope.predictions, "prediction")}, ${count(scope.labelled)} labelled`),
  );
  const { figures, reasons } = view;
  const figure = (metric, value, reason, detail) => {
    const attributes = { "data-metric": metric, class: isDefined(value) ? "" : "undefined" };
    return tile(attributes, METRIC_NAMES[metric], judged(value, objectiveOn(metric)), isDefined(value) ? detail : prose(reason));
  };
  const whyNoCounts = scope.withheld ? "Withheld: see the notice above." : scope.why_no_counts;
  const hasScores = Boolean(view.distribution);
  const metrics = LEADING_FIGURES.filter((metric) => hasScores || !metric.endsWith("_auc") || objectiveOn(metric));
  fill(
    byId("figures"),
    metrics.map((metric) => figure(metric, figures[metric], reasons[metric] ?? whyNoCounts, figureDetail(metric, figures))),
    figure("accuracy", scope.figures.accuracy, whyNoCounts, "over all classes"),
  );
}

function figureDetail(metric, figures) {
  const [lower, upper] = [figures[`${metric}_lower`], figures[`${metric}_upper`]];
  return isDefined(lower) ? `bounds ${rate(lower)} to ${rate(upper)}` : "of precision and recall";
}

function showEveryFigure({ scope, view }) {
  const details = byId("every-figure");
  details.hidden = !view;
  if (!view) return;
  const list = (heading, figures) => {
    const pairs = Object.entries(figures).map(([key, value]) => [el("code", {}, key), String(value ?? "undefined")]);
    return el("div", {}, title(heading), facts(pairs));
  };
  fill(details.lastElementChild, el("div", { class: "row" }, list("This class", view.figures), list("All classes", scope.figures)));
}

// The leading figures of the view, and the list of all of them.

const AREAS = ["roc_auc", "pr_auc"];

const isReviewed = (view) => isDefined(view.figures.reviews);

function showFigures(shown) {
  const { selection, scope, view, objectiveOn, version } = shown;
  const sizes = ({ predictions, labelled }) => `${plural(predictions, "prediction")}, ${count(labelled)} labelled`;
  fill(
    byId("subject"),
    selection.class === null
      ? "No class yet"
      : [scope.incidents ? "By event: class " : "Class ", named(selection.class)],
    selection.field && [" where ", segmentName(selection)],
    `, ${windowName(selection.window)} `,
    el("small", {}, `${sizes(scope)}. Bounds are below each figure.`),
  );
  card(
    "subject-note",
    version && [serviceOf(version, shown), " "],
    scope.logged && `Counts are weighted: they stand for all events, of which the log holds ${sizes(scope.logged)}. `,
    scope.label_delay > 0 &&
      scope.labelled > 0 &&
      `Labelled events were predicted ${duration(scope.label_delay)} before they count here.`,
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
  const areasWait = scope.label_delay > 0 && reasons.roc_auc === scope.why_no_counts;
  fill(
    byId("figures"),
    (objectiveOn("flag_rate") || scope.label_delay > 0) && ofClass("flag_rate"),
    scope.why_no_counts
      ? [
          isReviewed(view) && ofClass("precision"),
          tile(
            { class: "undefined wide" },
            `Recall, false positive rate${isReviewed(view) ? "" : ", precision"}${areasWait ? ", AUCs" : ""}`,
            "undefined",
            prose(scope.why_no_counts),
          ),
        ]
      : [...RATES, "f1"].map(ofClass),
    !areasWait && AREAS.filter((metric) => view.distribution || objectiveOn(metric)).map(ofClass),
    !scope.why_no_counts && figure("accuracy", scope.figures.accuracy, WITHHELD, "over all classes"),
  );
}

function figureDetail(metric, figures) {
  const [lower, upper] = [figures[`${metric}_lower`], figures[`${metric}_upper`]];
  const reviews = isDefined(figures.reviews) && plural(figures.reviews, "review");
  if (metric === "flag_rate") return "of all predictions, labelled or not";
  if (!isDefined(lower)) return reviews ? "of the labelled events alone" : "of precision and recall";
  return [`${rate(lower)} to ${rate(upper)}`, metric === "precision" && reviews && el("div", {}, `from ${reviews}`)];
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

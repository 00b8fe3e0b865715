// The slider and the advice. Both offer only real cuts, whose counts are exact.

const GOALS = {
  meets_objectives: () => "Meets the objectives",
  best_f1: () => "Best F1",
  best_f_beta: (cut) => `Best F${cut.beta}`,
  best_youden_j: () => "Best Youden's J",
  best_recall_at_fpr: (cut) => (cut ? `Best recall at FPR ≤ ${cut.max_fpr}` : "Keeps to the FPR limit"),
  best_recall_at_precision: (cut) =>
    cut ? `Best recall at precision ≥ ${cut.min_precision}` : "Keeps to the precision limit",
  cheapest: () => "Cheapest",
};

const SEGMENT_ALONE = "This advice is for this segment alone: on the whole model it may miss an objective.";
const BY_EVENT_ALONE = "This advice counts every event: by incident it may give far more false alarms.";

function cutAt(cuts, row) {
  const [tp, fp] = [cuts.tp[row], cuts.fp[row]];
  const [fn, tn] = [cuts.positives - tp, cuts.negatives - fp];
  return {
    threshold: cuts.threshold[row],
    counts: [
      [tp, fn],
      [fp, tn],
    ],
    recall: tp / cuts.positives,
    false_positive_rate: fp / cuts.negatives,
    precision: tp / (tp + fp),
    f1: (2 * tp) / (2 * tp + fp + fn),
  };
}

// Cuts come strictest first, and the slider runs from the lowest threshold to the highest. The mapping is its own inverse.
function sliderPosition({ view, model }, row) {
  return model.score_direction === "lower" ? row : view.cuts.threshold.length - 1 - row;
}

function trialRow({ cuts, advice }) {
  const target = askedNumber("threshold") ?? cuts.own ?? advice.best_f1.threshold;
  const distances = cuts.threshold.map((each) => Math.abs(each - target));
  return distances.indexOf(Math.min(...distances));
}

function onlyPartlyScored({ cuts }, { labelled }) {
  const scored = cuts.positives + cuts.negatives;
  return (
    scored < labelled * (1 - 1e-9) && // Sums of weights differ by their rounding.
    ` This covers only the ${count(scored)} of ${count(labelled)} labelled events with a score.`
  );
}

function showThreshold(shown) {
  const { view, selection, model, scope, objectiveOn } = shown;
  fill(byId("threshold-subject"), `Would another threshold serve better${scope.incidents ? " by event" : ""}?`);
  byId("threshold").hidden = !view.cuts;
  card(
    "threshold-note",
    view.cuts ? onlyPartlyScored(view, scope) : prose(view.reasons.roc_auc ?? scope.why_no_counts),
  );
  if (!view.cuts) return showCurves(shown, null);

  const row = trialRow(view);
  const cut = cutAt(view.cuts, row);
  const slider = byId("slider");
  slider.max = view.cuts.threshold.length - 1;
  slider.value = sliderPosition(shown, row);
  slider.setAttribute("aria-valuetext", cut.threshold);
  const rule = ruleOf(model, cut.threshold);
  fill(byId("rule"), "Predict ", named(selection.class), " at ", el("code", {}, rule), " ", copyButton(rule));
  const rates = [...RATES, "f1"].map((metric) =>
    el("div", {}, el("dt", {}, shortName(metric)), el("dd", {}, judged(cut[metric], objectiveOn(metric)))),
  );
  const stops = view.cuts.threshold.length;
  fill(
    byId("trial"),
    heatMap([selection.class, restName(shown)], cut.counts, { byRow: true, outcomes: true }),
    el("dl", { id: "trial-rates" }, rates),
    note(
      `${scope.logged ? "Weighted" : "Exact"} counts of ${plural(view.cuts.positives + view.cuts.negatives, "labelled, scored event")}. `,
      stops < view.cuts.of && `The slider stops at ${count(stops)} of ${count(view.cuts.of)} known cuts.`,
    ),
  );
  showAdvice(shown, cut);
  return showCurves(shown, cut);
}

function restName({ menu, selection }) {
  return menu.classes.length === 2 ? menu.classes.find((name) => name !== selection.class) : "any other";
}

// Precision from reviews is of other events than the cuts are, so it has no place beside them.
function asPredicted(view) {
  const { tp, fp } = view.figures;
  return isReviewed(view) ? { ...view.figures, precision: tp / (tp + fp) } : view.figures;
}

function showAdvice({ view, peers, objectiveOn, ownObjectives, selection, scope, version }, trial) {
  const { advice, cuts } = view;
  const figures = asPredicted(view);
  const pooled = !version && peers.versions.filter((row) => row.labelled);
  const rates = (values) => RATES.map((metric) => judged(values[metric], objectiveOn(metric)));
  const rows = Object.entries(GOALS)
    .filter(([goal]) => goal in advice)
    .map(([goal, label]) => {
      const cut = advice[goal];
      if (!cut) return { cells: [[label(cut), el("span", { class: "why" }, ": no threshold does")], "", "", "", ""] };
      const cells = [
        setter("threshold", cut.threshold, label(cut)),
        ...rates(cut),
        el("code", {}, String(cut.threshold)),
      ];
      return { cells, current: askedNumber("threshold") !== null && cut.threshold === trial.threshold };
    });
  if (isDefined(figures.recall)) {
    const label = el("b", {}, "As predicted");
    rows.unshift({ cells: [cuts.own === null ? label : setter("threshold", cuts.own, label), ...rates(figures), ""] });
  }
  const range = advice.meets_objectives;
  const exact = (value) => el("code", {}, String(value));
  card(
    "advice",
    title(scope.incidents ? "Advice by event " : "Advice ", el("small", {}, "choose a goal to try its threshold")),
    listTable("Advice", ["Goal", ...RATES.map(shortName), "Threshold"], rows),
    range &&
      note(
        "Thresholds from ",
        exact(range.lowest),
        " to ",
        exact(range.highest),
        " meet the objectives",
        scope.incidents && " by event",
        ownObjectives.some((each) => each.metric.endsWith("_auc")) && " that depend on one",
        range.sure ? "." : ", but none by enough to be sure that it will go on doing so.",
        view.answers.some((each) => each.since_change) && " This window may hold events from before the breach.",
      ),
    selection.field && !version && note(SEGMENT_ALONE),
    pooled.length > 1 &&
      note(`This pools ${pooled.length} versions, whose scores need not share a scale. Choose one for its own advice.`),
    isReviewed(view) && note("Precision here is of the labelled events, and not from the reviews."),
    scope.incidents && note(BY_EVENT_ALONE),
  );
}

// Estimates ahead of the labels. They are no measurements, so they get no ✓ and never turn anything green.

const ESTIMATED = [...RATES, "roc_auc"];

const toEstimates = (model, window, words) => link({ model: model.name, window, class: model.positive }, words);

function showEstimates({ view, model, selection, objectiveOn }) {
  const { checks, warnings } = model.estimates;
  const estimate = (metric) => {
    const [value, lower, upper] = ["", "_lower", "_upper"].map((end) => view.figures[`estimated_${metric}${end}`]);
    if (!isDefined(value)) return null;
    const warns = warnings.some((each) => each.metric === metric && each.window === selection.window);
    const lines = [
      `${rate(lower)} to ${rate(upper)}`,
      objectiveOn(metric) && `objective: ${goalOf(objectiveOn(metric))}`,
      checkedSoFar(checks[metric]),
    ];
    return tile(
      { "data-metric": metric, class: warns ? "warning" : "" },
      `Estimated ${inSentence(metric)}`,
      [warns && `${signOf("warning")} `, `≈ ${rate(value)}`],
      present(lines).map((line) => el("div", {}, line)),
    );
  };
  const tiles = present(ESTIMATED.map(estimate));
  const span =
    selection.window === "all" ? "all predictions made" : `the predictions made in the ${windowName(selection.window)}`;
  card(
    "estimates",
    tiles.length > 0 && [
      title("Estimated, not measured ", el("small", {}, `for ${span}`)),
      el("dl", {}, tiles),
      note("An estimate assumes that a score means what it meant before. Only labels can show that it does not."),
    ],
    view.why_no_estimates && note(`No estimates: ${view.why_no_estimates}.`),
  );
}

function checkedSoFar(check) {
  if (!check) return `Not${YET} checked against labels, so the interval may be too narrow.`;
  const held = `the interval held in ${count(Math.round(check.held * check.checked))}`;
  return `In ${plural(check.checked, "check")} against labels, off by ${check.mean_error.toPrecision(2)} on average; ${held}.`;
}

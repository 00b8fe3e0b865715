// Whether each objective holds, and what the reader must know before trusting the rest.

const STATE_NAMES = {
  breached: "Breached",
  warning: "Warning",
  unevaluable: "Cannot tell",
  doubtful: "Doubtful",
  waiting: "Waiting",
  holds: "Holds",
};
const MOST_SEGMENT_OBJECTIVES = 4;
const NEWS_SECONDS = 86400;

// Nothing of a former version can be rolled back, so its breach must not look like a page.
const stateOf = (objective) => (objective.is_former ? "warning" : objective.state);
const isQuiet = (objective) => ["waiting", "holds"].includes(objective.state);
const isTwin = (one, other) => ["class", "metric", "min", "max"].every((key) => one[key] === other[key]);

// An objective counts once, however many versions have a verdict on it. One that only waits says nothing new.
function countedStates({ objectives, versionOf }) {
  const isOfVersion = (each) => versionOf(selectionOf(each));
  const telling = objectives.filter((each) => isOfVersion(each) && !isQuiet(each));
  return objectives
    .filter((each) => !isOfVersion(each))
    .map((each) => {
      const twins = selectionOf(each).field ? [] : telling.filter((other) => isTwin(each, other));
      return Object.keys(STATE_NAMES).find((state) => [each, ...twins].some((one) => stateOf(one) === state));
    });
}

function showObjectives(shown) {
  const lead = incidentLead(shown);
  const isAllThereIs = lead && !shown.objectives.length;
  const [state, words] = isAllThereIs ? ["waiting", lead] : headline(shown);
  card("lead", !isAllThereIs && lead);
  byId("status").className = `card ${state}`;
  fill(byId("headline"), state !== "waiting" && `${SIGNS[state]} `, words);
  fill(byId("objectives"), shown.selection ? objectiveRows(shown) : el("li", {}, emptyState(shown.data.overview)));
}

function headline(shown) {
  const { selection, objectives, data } = shown;
  if (!selection) return ["waiting", data.overview.events ? "No model to show" : "No events yet"];
  const model = ["Model ", named(selection.model)];
  const states = countedStates(shown);
  const inState = (state) => states.filter((each) => each === state);
  const share = (state) =>
    states.length === 1 ? "its objective" : `${count(inState(state).length)} of ${count(states.length)} objectives`;
  const blamed = (state, noun) => {
    const own = objectives.filter((each) => stateOf(each) === state && !each.is_echo);
    const isExplained = (each) => each.version === null && own.some((other) => other.version && isTwin(each, other));
    const names = new Set(own.filter((each) => !isExplained(each)).map((each) => each.version));
    return !names.has(null) && versionList(noun, [...names]);
  };
  if (!objectives.length) return ["waiting", [model, " has no objectives"]];
  if (inState("breached").length)
    return ["breached", [model, ` is breaching ${share("breached")}`, blamed("breached", " in version")]];
  const foretold = shown.model.estimates.warnings.map((each) => inSentence(each.metric));
  if (foretold.length) {
    const which = `its objective${foretold.length > 1 ? "s" : ""} on ${new Intl.ListFormat("en-GB").format(foretold)}`;
    return ["warning", [model, ` is estimated to miss ${which}`]];
  }
  if (inState("warning").length)
    return ["warning", [model, ` breached ${share("warning")}`, blamed("warning", " in former version")]];
  if (inState("unevaluable").length) return ["unevaluable", [model, `: ${share("unevaluable")} cannot be evaluated`]];
  if (inState("doubtful").length) return ["doubtful", [model, ` may be missing ${share("doubtful")}`]];
  if (data.overview.monitor?.catching_up) return ["waiting", [model, " is not judged yet"]];
  if (inState("waiting").length) return ["waiting", [model, `: no evidence yet for ${share("waiting")}`]];
  const recovered = Math.max(...objectives.map((each) => each.recovered ?? 0));
  const isNews = recovered && (savedData || data.overview.time - recovered < NEWS_SECONDS);
  return ["holds", [model, " is breaching no objective", isNews ? `. Recovered at ${clock(recovered)}` : ""]];
}

function emptyState({ rejected }) {
  const lead = Object.keys(rejected).length
    ? "Records have arrived, but every one was rejected, for the reasons below. An event looks like "
    : "This page fills as soon as an event arrives, such as ";
  const example = el("code", {}, '{"actual": 1, "predicted": 0, "score": 0.31}');
  return el("p", {}, lead, example, ". To see how a topic is read, run ", el("code", {}, "monitor check"), ".");
}

function objectiveRows({ objectives, ownObjectives, selection, data, model, scope, versionOf }) {
  const row = (state, ...words) =>
    el(
      "li",
      { class: state },
      el("span", { class: "state" }, `${SIGNS[state]} ${STATE_NAMES[state]}`),
      el("span", {}, words),
    );
  const states = Object.keys(STATE_NAMES);
  const isOfVersion = (each) => versionOf(selectionOf(each));
  // A version with no fault is listed only while it serves, and differs from the whole model.
  const whole = (each) => objectives.find((other) => !selectionOf(other).field && isTwin(each, other));
  const isNews = (each) => !isQuiet(each) || (isOfVersion(each).serves && whole(each).state !== each.state);
  const said = objectives.filter((each) => !isOfVersion(each) || isNews(each));
  const repeats = (echo, other) => isTwin(echo, other) && echo.state === other.state && echo.version === other.version;
  const isRepeated = (each) => each.is_echo && said.some((other) => isOfVersion(other) && repeats(each, other));
  const ordered = states.flatMap((state) => said.filter((each) => stateOf(each) === state && !isRepeated(each)));
  const ofSegments = ordered.filter((each) => selectionOf(each).field && !isOfVersion(each));
  const unlisted = new Set(
    ofSegments.filter(
      (each, index) => !ownObjectives.includes(each) && (index >= MOST_SEGMENT_OBJECTIVES || each.state === "holds"),
    ),
  );
  const elsewhere = (state, key) => {
    const others = data.models.filter((each) => each[key] && each.name !== selection.model);
    const links = others.map(({ name }, index) => [index > 0 && ", ", link({ model: name }, named(name))]);
    return links.length > 0 && row(state, "In other models: ", links);
  };
  const toSet = scope?.incidents
    ? "`objectives` on `incident_recall` or `false_alarms_per_day`"
    : "`objectives`, or --min-recall and --max-fpr";
  const early = model.estimates.warnings.map(({ window, message }) =>
    row("warning", message, " ", toEstimates(model, window, "Show the estimate")),
  );
  const listed = (each) => {
    const target = selectionOf(each);
    const isElsewhere = each.state === "breached" && !ownObjectives.includes(each);
    const severity = each.severity !== "critical" && ` Its severity is ${each.severity}.`;
    return row(stateOf(each), each.message, severity, isElsewhere && [" ", link(target, "Show this breach")]);
  };
  return [
    !objectives.length && el("li", {}, el("p", {}, prose(`Nothing is judged until you set ${toSet}.`))),
    states.map((state) => [
      state === "warning" && early,
      ordered.filter((each) => stateOf(each) === state && !unlisted.has(each)).map(listed),
    ]),
    states.map((state) => {
      const more = [...unlisted].filter((each) => stateOf(each) === state).length;
      return more > 0 && row(state, `${plural(more, "more objective")} of segments.`);
    }),
    elsewhere("breached", "breached"),
    elsewhere("warning", "warned"),
  ];
}

function showNotices({ data, model, scope, view, selection }, wanted) {
  const { monitor } = data.overview;
  const ofModel = new Set([...Object.values(model?.notices ?? {}), scope?.withheld].filter(Boolean));
  const notices = [
    monitor &&
      !monitor.connected && ["The monitor is not reading events: ", monitor.problem ?? "it is not connected yet."],
    monitor?.catching_up &&
      "The monitor is catching up on a backlog. Until it has, the figures lag and objectives are not reviewed.",
    monitor?.checkpoint_problem && ["The monitor cannot save its state: ", monitor.checkpoint_problem],
    model?.retired && "This model is retired: it has had no events for a long time.",
    model?.future_events > 0 &&
      `Dated in the future, and so in no time window: ${plural(model.future_events, "event")}.`,
    ...ofModel,
    ...(selection ? missingFrom(wanted, selection) : []),
    selection && !view && ["This view was left out to keep the report small. ", howToSeeEverything()],
  ];
  fill(
    byId("notices"),
    notices.filter(Boolean).map((words) => el("p", { class: "notice" }, words)),
  );
}

function howToSeeEverything() {
  return [el("code", {}, "--format json"), " has the figures of every view."];
}

// Whether each objective holds, and what the reader must know before trusting the rest.

const STATE_NAMES = {
  breached: "Breached",
  unevaluable: "Cannot tell",
  doubtful: "Doubtful",
  waiting: "Waiting",
  holds: "Holds",
};
const MOST_SEGMENT_OBJECTIVES = 4;
const NEWS_SECONDS = 86400;

function showObjectives(shown) {
  const lead = incidentLead(shown);
  const isAllThereIs = lead && !shown.objectives.length;
  const [state, words] = isAllThereIs ? ["waiting", lead] : headline(shown);
  card("lead", !isAllThereIs && lead);
  byId("status").className = `card ${state}`;
  fill(byId("headline"), state !== "waiting" && `${SIGNS[state]} `, words);
  fill(byId("objectives"), shown.selection ? objectiveRows(shown) : el("li", {}, emptyState(shown.data.overview)));
}

function headline({ selection, objectives, data }) {
  if (!selection) return ["waiting", data.overview.events ? "No model to show" : "No events yet"];
  const model = ["Model ", named(selection.model)];
  const inState = (state) => objectives.filter((each) => each.state === state);
  const share = (state) =>
    objectives.length === 1
      ? "its objective"
      : `${count(inState(state).length)} of ${count(objectives.length)} objectives`;
  if (!objectives.length) return ["waiting", [model, " has no objectives"]];
  if (inState("breached").length) return ["breached", [model, ` is breaching ${share("breached")}`]];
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

function objectiveRows({ objectives, ownObjectives, selection, data, scope }) {
  const row = (state, ...words) =>
    el(
      "li",
      { class: state },
      el("span", { class: "state" }, `${SIGNS[state]} ${STATE_NAMES[state]}`),
      el("span", {}, words),
    );
  const states = Object.keys(STATE_NAMES);
  const ordered = states.flatMap((state) => objectives.filter((each) => each.state === state));
  const ofSegments = ordered.filter((each) => selectionOf(each).field);
  const unlisted = new Set(
    ofSegments.filter(
      (each, index) => !ownObjectives.includes(each) && (index >= MOST_SEGMENT_OBJECTIVES || each.state === "holds"),
    ),
  );
  const elsewhere = data.models.filter((each) => each.breached && each.name !== selection.model);
  const toSet = scope?.incidents
    ? "`objectives` on `incident_recall` or `false_alarms_per_day`"
    : "`objectives`, or --min-recall and --max-fpr";
  return [
    !objectives.length && el("li", {}, el("p", {}, prose(`Nothing is judged until you set ${toSet}.`))),
    ordered
      .filter((each) => !unlisted.has(each))
      .map((each) => {
        const target = selectionOf(each);
        const isElsewhere = each.state === "breached" && !ownObjectives.includes(each);
        const severity = each.severity !== "critical" && ` Its severity is ${each.severity}.`;
        return row(each.state, each.message, severity, isElsewhere && [" ", link(target, "Show this breach")]);
      }),
    states.map((state) => {
      const more = [...unlisted].filter((each) => each.state === state).length;
      return more > 0 && row(state, `${plural(more, "more objective")} of segments.`);
    }),
    elsewhere.length > 0 &&
      row(
        "breached",
        "In other models: ",
        elsewhere.map(({ name }, index) => [index > 0 && ", ", link({ model: name }, named(name))]),
      ),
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

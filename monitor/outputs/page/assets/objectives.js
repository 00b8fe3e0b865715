// Whether each objective holds, and what the reader must know before trusting the rest.

const MOST_SEGMENT_OBJECTIVES = 4;
const MOST_OTHER_MODELS = 8;

const isQuiet = (objective) => ["waiting", "holds"].includes(objective.state);
const isBreach = (objective) => ["breached", "warning"].includes(objective.state);
const isTwin = (one, other) => ["class", "metric", "min", "max"].every((key) => one[key] === other[key]);
const signed = ({ state, words }) => [
  !["waiting", "unjudged", "retired"].includes(state) && `${signOf(state)} `,
  inWords(words),
];

// The monitor's sentence gives a recovery in UTC.
function inReadersZone({ message, recovered }) {
  const inUtc = recovered && `${new Date(recovered * 1000).toISOString().slice(0, 19).replace("T", " ")}Z`;
  return recovered ? message.replace(` at ${inUtc}.`, ` at ${clock(recovered)}.`) : message;
}

function showObjectives(shown) {
  const { headline, selection, data } = shown;
  const lead = incidentLead(shown);
  const isAllThereIs = lead && headline.state === "unjudged";
  card("lead", !isAllThereIs && lead);
  document.documentElement.classList.toggle("unvouched", headline.cautions.length > 0);
  byId("status").className = `card ${headline.state}`;
  fill(byId("headline"), isAllThereIs ? lead : signed(headline));
  fill(
    byId("objectives"),
    selection ? objectiveRows(shown) : !data.models.length && el("li", {}, emptyState(data.overview)),
  );
}

function emptyState({ rejected }) {
  const lead = Object.keys(rejected).length
    ? "Records have arrived, but every one was rejected, for the reasons below. An event looks like "
    : "This page fills as soon as an event arrives, such as ";
  const example = el("code", {}, '{"actual": 1, "predicted": 0, "score": 0.31}');
  return el("p", {}, lead, example, ". To see how a topic is read, run ", el("code", {}, "monitor check"), ".");
}

function objectiveRows(shown) {
  const { objectives, ownObjectives, selection, data, model, scope, versionOf, headline } = shown;
  const row = (state, ...words) => {
    const said = state === "holds" && headline.cautions.length ? "unconfirmed" : state;
    return el("li", { class: said }, stateLabel(said), el("span", {}, words));
  };
  const states = Object.keys(STATES);
  const isOfVersion = (each) => versionOf(selectionOf(each));
  // A version with no fault is listed only while it serves, and differs from the whole model.
  const whole = (each) => objectives.find((other) => !selectionOf(other).field && isTwin(each, other));
  const isNews = (each) => !isQuiet(each) || (isOfVersion(each).serves && whole(each).state !== each.state);
  const said = objectives.filter((each) => !isOfVersion(each) || isNews(each));
  const repeats = (echo, other) => isTwin(echo, other) && echo.state === other.state && echo.version === other.version;
  const isRepeated = (each) => each.is_echo && said.some((other) => isOfVersion(other) && repeats(each, other));
  const ordered = states.flatMap((state) => said.filter((each) => each.state === state && !isRepeated(each)));
  const ofSegments = ordered.filter((each) => selectionOf(each).field && !isOfVersion(each));
  const unlisted = new Set(
    ofSegments.filter(
      (each, index) => !ownObjectives.includes(each) && (index >= MOST_SEGMENT_OBJECTIVES || each.state === "holds"),
    ),
  );
  const elsewhere = (state) => {
    const others = data.models.filter((each) => each.state === state && each.name !== selection.model);
    const links = others
      .slice(0, MOST_OTHER_MODELS)
      .map(({ name }, index) => [index > 0 && ", ", link({ model: name }, named(name))]);
    const more = others.length > links.length && [", and ", link({}, `${count(others.length - links.length)} more`)];
    return links.length > 0 && row(state, "In other models: ", links, more);
  };
  const toSet = scope?.incidents
    ? "`objectives` on `incident_recall` or `false_alarms_per_day`"
    : "`objectives`, or --min-recall and --max-fpr";
  const early = model.estimates.warnings.map(({ window, message }) =>
    row("warning", message, " ", toEstimates(model, window, "Show the estimate")),
  );
  const listed = (each) => {
    const target = { ...selectionOf(each), metric: each.metric };
    const isElsewhere = isBreach(each) && !ownObjectives.includes(each);
    const severity = each.severity !== "critical" && ` Its severity is ${each.severity}.`;
    return row(each.state, inReadersZone(each), severity, isElsewhere && [" ", link(target, "Show this breach")]);
  };
  return [
    !objectives.length && el("li", {}, el("p", {}, prose(`Nothing is judged until you set ${toSet}.`))),
    states.map((state) => [
      state === "warning" && early,
      ordered.filter((each) => each.state === state && !unlisted.has(each)).map(listed),
    ]),
    states.map((state) => {
      const more = [...unlisted].filter((each) => each.state === state).length;
      const isFirst = ofSegments.every((each) => each.state !== state || unlisted.has(each));
      return more > 0 && row(state, `${plural(more, isFirst ? "objective" : "more objective")} of segments.`);
    }),
    lastBreach(shown),
    ["breached", "warning"].map(elsewhere),
  ];
}

function showNotices({ data, model, scope, view, selection }) {
  const { monitor } = data.overview;
  const ofModel = new Set([...Object.values(model?.notices ?? {}), scope?.withheld].filter(Boolean));
  const notices = [
    monitor &&
      !monitor.connected && [
        "The monitor is not reading events: ",
        prose(monitor.problem ?? "it is not connected yet."),
      ],
    monitor?.connected &&
      monitor.catching_up &&
      "Until the monitor has caught up, the figures lag, and no breach begins or ends.",
    data.some_rejected &&
      data.models.length > 0 && [
        `${data.some_rejected}, so the figures cover only the rest. `,
        revealing("health", el("button", { type: "button" }, "Show the reasons")),
      ],
    ...data.uncounted,
    monitor?.checkpoint_problem && ["The monitor cannot save its state: ", monitor.checkpoint_problem],
    model?.future_events > 0 &&
      `Dated in the future, and so in no time window: ${plural(model.future_events, "event")}.`,
    ...ofModel,
    ...(selection ? missingFrom(asked, selection) : []),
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

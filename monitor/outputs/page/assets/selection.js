// The model, window, class, segment and entity on show, and the incident or alarm that is zoomed to.
// They live in the URL.

const SELECTION_KEYS = ["model", "window", "class", "field", "segment", "entity", "at"];

// In a notebook's frame the page has no URL that it may change.
let queryInFrame = location.protocol === "about:" ? "" : null;

function setQuery(query) {
  if (queryInFrame === null) history.pushState(null, "", query);
  else queryInFrame = query;
}

function selectionInUrl() {
  const query = new URLSearchParams(queryInFrame ?? location.search);
  return Object.fromEntries(SELECTION_KEYS.map((key) => [key, query.get(key)]));
}

const queryOf = (values) => `?${new URLSearchParams(Object.entries(values).filter(([, value]) => isDefined(value)))}`;
const isPartOf = (part, selection) => Object.entries(part).every(([key, value]) => selection[key] === value);

function link(selection, ...children) {
  return el("a", { href: queryOf(selection), "data-selects": "" }, children);
}

function selectionOf(objective) {
  const [field, segment] = Object.entries(objective.segment)[0] ?? [null, null];
  return { model: objective.model, window: objective.window, class: objective.class, field, segment };
}

// All that the page's parts draw from.
function shownIn(data, selection) {
  const { overview } = data;
  const ofModel = (each) => each.model === selection?.model;
  const objectives = overview.objectives.filter(ofModel);
  const own = objectives.filter((each) => isPartOf({ ...selectionOf(each), window: selection.window }, selection));
  const inSegment = ({ field, segment }) => isPartOf({ field, segment }, selection);
  const menu = data.menus.find(ofModel);
  const versionOf = ({ field, segment }) => field === "version" && menu.versions.find((each) => each.name === segment);
  const version = selection && versionOf(selection);
  // A version is held to the model's limits, also once it has no verdict of its own.
  const limitsOn = (metric) => {
    const whole = objectives.find(
      (each) => each.metric === metric && each.class === selection.class && !selectionOf(each).field,
    );
    return whole && { min: whole.min, max: whole.max };
  };
  return {
    data,
    version,
    versionOf,
    selection,
    objectives,
    ownObjectives: own,
    objectiveOn: (metric) => own.find((each) => each.metric === metric) ?? (version ? limitsOn(metric) : undefined),
    incidentObjectiveOn: (metric) => objectives.find((each) => each.metric === metric && inSegment(selectionOf(each))),
    story: data.stories.find(ofModel),
    model: overview.models.find((each) => each.name === selection?.model),
    menu,
    changes: overview.changes.filter((each) => ofModel(each) && !each.expected),
    expectedChanges: overview.changes.filter((each) => ofModel(each) && each.expected),
    scope: data.scopes.find((each) => isPartOf(each.selection, selection)),
    view: data.views.find((each) => isPartOf(each.selection, selection)),
  };
}

function showSelectors(shown) {
  const { data, menu, selection, versionOf } = shown;
  byId("selectors").hidden = !selection;
  if (!selection) return;
  const models = data.models.map(({ name, breached, warned }) => [
    { model: name },
    `${name}${breached ? " (breached)" : warned ? " (warning)" : ""}`,
  ]);
  const segments = menu.segments.map(([field, segment]) => [
    { field, segment },
    `${field} = ${segment}${serves(versionOf({ field, segment }), shown) ? " (serves)" : ""}`,
  ]);
  showSelector("model", models, selection);
  showSelector(
    "window",
    (selection.field ? menu.segment_windows : menu.windows).map((window) => [{ window }, windowName(window)]),
    selection,
  );
  showSelector(
    "class",
    (menu.by_event ? menu.classes : []).map((name) => [{ class: name }, name]),
    selection,
  );
  showSelector(
    "segment",
    segments.length ? [[{ field: null, segment: null }, "whole model"], ...segments] : [],
    selection,
  );
}

// An option's value is the part of the selection that it sets.
function showSelector(id, options, selection) {
  const select = byId(id);
  const chosen = JSON.stringify(options.find(([part]) => isPartOf(part, selection))?.[0]);
  if (select === document.activeElement && select.dataset.chosen === chosen) return; // It may be open.
  select.parentElement.hidden = !options.length;
  fill(
    select,
    options.map(([part, label]) => el("option", { value: JSON.stringify(part) }, label)),
  );
  select.value = select.dataset.chosen = chosen;
}

// Says so when the URL names something that does not exist.
function missingFrom(wanted, selection) {
  const keys = ["model", "window", "class", "segment", ...("entity" in selection ? ["entity"] : [])];
  const missing = keys.filter((key) => wanted[key] && wanted[key] !== selection[key]);
  const noun = (key) => (key === "entity" ? "timeline of" : key);
  return missing.map((key) => [`There is no ${noun(key)} `, named(wanted[key]), " here, so another is shown."]);
}

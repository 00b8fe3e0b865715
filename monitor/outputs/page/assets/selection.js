// What is on show. All of it lives in the URL.

// The monitor chooses those of these that the URL leaves out. `at` is the incident or alarm that is zoomed to.
const SELECTION_KEYS = ["model", "window", "class", "field", "segment", "entity", "at"];
// What the reader has set within a view. It lasts for as long as the class does, or the model.
const KEYS_OF_A_CLASS = ["metric", "threshold"];
const KEYS_OF_A_MODEL = ["tried", "outcome", "examples", "segments_by", "classes_by"];

// In a notebook's frame the page has no URL that it may change.
const HAS_URL = location.protocol !== "about:";
let asked = askedIn(location.search);

function askedIn(query) {
  const values = new URLSearchParams(query);
  return Object.fromEntries(
    [...SELECTION_KEYS, ...KEYS_OF_A_CLASS, ...KEYS_OF_A_MODEL].map((key) => [key, values.get(key)]),
  );
}

function writeUrl(how = "replaceState") {
  const query = queryOf(asked);
  if (HAS_URL && query !== (location.search || "?")) history[how](null, "", query);
}

// A number that the reader has set; null until then.
const askedNumber = (key) => (asked[key] && Number.isFinite(Number(asked[key])) ? Number(asked[key]) : null);

// A button that sets one key, or clears it with null.
const setter = (key, value, ...label) => el("button", { type: "button", "data-sets": key, "data-to": value }, label);

function choice(key, value, isChosen, ...label) {
  const button = setter(key, value, label);
  button.setAttribute("aria-pressed", isChosen);
  return button;
}

const queryOf = (values) => `?${new URLSearchParams(Object.entries(values).filter(([, value]) => isDefined(value)))}`;
const isPartOf = (part, selection) => Object.entries(part).every(([key, value]) => selection[key] === value);

function link(selection, ...children) {
  return el("a", { href: queryOf(selection), "data-selects": "" }, children);
}

const toSegment = (row, selection) => link({ ...selection, field: row.field, segment: row.segment }, segmentName(row));
const backToWhole = (selection) =>
  selection.field && link({ ...selection, field: null, segment: null }, "Back to the whole model");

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
  // A segment or version without an objective of its own keeps the model's limits.
  const objectivesByPlace = new Map(
    objectives.map((each) => [
      JSON.stringify([each.metric, each.class, ...(Object.entries(each.segment)[0] ?? [])]),
      each,
    ]),
  );
  const limitsOn = (metric, className, { field, segment }) => {
    const at = (...place) => objectivesByPlace.get(JSON.stringify([metric, className, ...place]));
    return at(field, segment) ?? at();
  };
  const partIn = (parts) => selection && parts.find((each) => isPartOf(each.selection, selection));
  return {
    data,
    version,
    versionOf,
    selection,
    objectives,
    ownObjectives: own,
    limitsOn,
    objectiveOn: (metric) => limitsOn(metric, selection.class, selection),
    headline: menu?.headline ?? data.headline,
    breaches: overview.breaches.filter(ofModel),
    incidentObjectiveOn: (metric) => objectives.find((each) => each.metric === metric && inSegment(selectionOf(each))),
    story: data.stories.find(ofModel),
    model: overview.models.find((each) => each.name === selection?.model),
    menu,
    changes: overview.changes.filter((each) => ofModel(each) && !each.expected),
    expectedChanges: overview.changes.filter((each) => ofModel(each) && each.expected),
    scope: partIn(data.scopes),
    peers: partIn(data.peers),
    examples: partIn(data.examples),
    view: partIn(data.views),
  };
}

function showSelectors(shown) {
  const { data, menu, selection, versionOf } = shown;
  const hasFleet = data.models.length > 1;
  byId("selectors").hidden = !selection && !hasFleet;
  byId("to-fleet").hidden = !selection || !hasFleet;
  const models = data.models.map(({ name, state }) => [
    { model: name },
    ["holds", "unjudged", "waiting"].includes(state) ? name : `${name} (${STATES[state][1].toLowerCase()})`,
  ]);
  showSelector(
    "model",
    [...(hasFleet ? [[{ model: null }, "all models"]] : []), ...models],
    selection ?? { model: null },
  );
  if (!selection) {
    for (const id of ["window", "class", "segment"]) byId(id).parentElement.hidden = true;
    return;
  }
  const segments = menu.segments.map(([field, segment]) => [
    { field, segment },
    `${field} = ${segment}${serves(versionOf({ field, segment }), shown) ? " (serves)" : ""}`,
  ]);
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
  select.parentElement.hidden = !options.length;
  if (select === document.activeElement && select.dataset.chosen === chosen) return; // It may be open.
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

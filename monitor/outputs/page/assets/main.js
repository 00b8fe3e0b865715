// Keeps the page current, and answers the reader's controls.

const REFRESH_MS = 2000;
const REST_PER_MS_OF_WAIT = 4; // A monitor that is slow to answer is asked less often.

let onShow = null;
let asked = selectionInUrl();
let heardAt = null;
let latestRequest = 0;
let nextRefresh = null;
let isDragging = false;

function render() {
  if (!onShow) return;
  showSelectors(onShow);
  showObjectives(onShow);
  showAnswers(onShow);
  showNotices(onShow, selectionInUrl());
  showIncidents(onShow);
  byId("view").hidden = !(onShow.view && onShow.menu.by_event);
  byId("background").hidden = false;
  showBreaches(onShow);
  showChanges(onShow);
  showFlagRates(onShow);
  showHealth(onShow);
  showEveryFigure(onShow);
  showFooter(onShow);
  const ofView = [showFigures, showEstimates, showConfusion, showSegments, showVersions, showTrends, showThreshold];
  if (!byId("view").hidden) ofView.forEach((show) => show(onShow));
}

function showContact(problem) {
  const since = heardAt === null ? "" : ` What follows is from ${clock(heardAt)}, and may no longer be true.`;
  document.body.classList.toggle("lost", Boolean(problem));
  card("lost", problem && [el("strong", {}, "Lost the monitor"), `: ${problem}.${since} Still trying.`]);
  const live = problem ? "not live" : `live, as of ${clock(heardAt)}`;
  fill(byId("source"), savedData ? ["report on ", named(savedData.saved.file)] : live);
  document.title = `${problem ? "Lost the monitor" : byId("headline").textContent} · classifier-monitor`;
}

async function refresh({ chosen = false } = {}) {
  clearTimeout(nextRefresh);
  const request = ++latestRequest;
  const began = performance.now();
  let answer, problem;
  try {
    answer = savedData ? readSaved(asked) : await askMonitor(asked);
  } catch (error) {
    problem = error.message;
  }
  if (request !== latestRequest) return;
  if (!savedData) {
    const rest = problem ? 0 : REST_PER_MS_OF_WAIT * (performance.now() - began);
    nextRefresh = setTimeout(refresh, Math.max(rest, document.hidden ? 10 * REFRESH_MS : REFRESH_MS));
  }
  if (answer && isDragging && !chosen) return;
  if (answer) accept(...answer);
  else if (onShow) showSelectors(onShow);
  else fill(byId("headline"), "nothing");
  showContact(problem);
}

function accept(data, selection) {
  // What the monitor chose stays chosen, so the page does not move while it is being read.
  for (const key of selection ? SELECTION_KEYS : []) asked[key] ??= selection[key];
  heardAt = Date.now() / 1000;
  onShow = shownIn(data, selection);
  render();
}

function followUrl() {
  asked = selectionInUrl();
  if (asked.model !== onShow?.selection?.model || asked.class !== onShow?.selection?.class) heldThreshold = null;
  if (asked.model !== onShow?.selection?.model) triedThreshold = listedOutcome = null;
  choices += 1;
  refresh({ chosen: true });
}

function go(query) {
  setQuery(query);
  followUrl();
}

function holdThreshold(threshold) {
  heldThreshold = threshold;
  showThreshold(onShow);
}

byId("selectors").addEventListener("change", ({ target }) => {
  const part = JSON.parse(target.value);
  target.dataset.chosen = target.value;
  go(queryOf("model" in part ? part : { ...onShow.selection, ...part }));
});

byId("entity").addEventListener("change", ({ target }) => {
  target.dataset.chosen = target.value;
  go(queryOf({ ...onShow.selection, ...JSON.parse(target.value), at: null }));
});

byId("slider").addEventListener("input", ({ target }) => {
  holdThreshold(onShow.view.cuts.threshold[sliderPosition(onShow, target.valueAsNumber)]);
});

document.addEventListener("click", (event) => {
  const control = event.target.closest("[data-selects], [data-threshold]");
  if (!control || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if ("selects" in control.dataset) go(control.getAttribute("href"));
  else holdThreshold(Number(control.dataset.threshold));
  if ("reveals" in control.dataset) byId("slider").focus();
});

// The whole of a row in the list stands for its link.
document.addEventListener("click", ({ target, ctrlKey, metaKey, shiftKey }) => {
  const row = target.closest("#incident-list tr")?.querySelector("a");
  const { outcome, tries } = target.closest("[data-outcome], [data-tries]")?.dataset ?? {};
  if (ctrlKey || metaKey || shiftKey) return;
  if (row && !row.contains(target)) go(row.getAttribute("href"));
  if (isDefined(outcome)) listedOutcome = outcome;
  if (tries) triedThreshold = Number(tries) === triedThreshold ? null : Number(tries);
  if (isDefined(outcome ?? tries)) showIncidents(onShow);
  if (row || tries || target.closest("[data-reveals-timeline]"))
    byId("timeline-card").scrollIntoView({ block: "nearest" });
});

// A redraw would pull the slider or a zoom box from under the pointer.
addEventListener(
  "pointerdown",
  ({ target, button }) => (isDragging = button === 0 && Boolean(target.closest("#slider, .chart"))),
  true,
);
for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (isDragging = false));
addEventListener("popstate", followUrl);
addEventListener("load", render); // The words do not wait for Plotly, and the charts follow here.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();

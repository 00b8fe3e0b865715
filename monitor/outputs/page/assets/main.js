// Keeps the page current, and answers the reader's controls.

const REFRESH_MS = 2000;
const REST_PER_MS_OF_WAIT = 4; // A monitor that is slow to answer is asked less often.
const SLIDER_RESTS_MS = 250; // Browsers limit how often a page may change its URL.

let onShow = null;
let latestRequest = 0;
let nextRefresh = null;
let nextUrl = null;
let isDragging = false;

function render() {
  if (!onShow) return;
  const ofAll = [showSelectors, showObjectives, showAnswers, showNotices, showFleet, showIncidents, showHistory];
  const behind = [showChanges, showFlagRates, showHealth, showEveryFigure, showFooter];
  const ofView = [showFigures, showEstimates, showConfusion, showClasses, showSegments, showVersions, showExamples];
  const hasView = Boolean(onShow.view && onShow.menu.by_event);
  byId("view").hidden = !hasView;
  byId("background").hidden = false;
  for (const show of [...ofAll, ...behind, ...(hasView ? [...ofView, showTrends, showThreshold] : [])]) show(onShow);
}

function showContact(problem) {
  const { as_of: asOf, headline, overview } = onShow?.data ?? {};
  const since = isDefined(asOf) ? ` What follows is from ${clock(asOf)}, and may no longer be true.` : "";
  document.body.classList.toggle("lost", Boolean(problem));
  card("lost", problem && [el("strong", {}, "Lost the monitor"), `: ${problem}.${since} Still trying.`]);
  const { connected, catching_up: isBehind } = overview?.monitor ?? {};
  const live = problem ? "not live" : !connected ? "not reading" : isBehind ? "catching up" : "live";
  fill(
    byId("source"),
    savedData ? ["report on ", named(savedData.saved.file)] : live,
    isDefined(asOf) && `, as of ${clock(asOf)}`,
  );
  // With several models the tab speaks for them all, whichever is on show.
  const isOfMany = onShow && onShow.data.models.length + onShow.data.uncounted.length > 1;
  const words = isOfMany ? el("p", {}, signed(headline)) : byId("headline");
  document.title = `${problem ? "Lost the monitor" : words.textContent} · classifier-monitor`;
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
  writeUrl();
  onShow = shownIn(data, selection);
  render();
}

function follow() {
  choices += 1;
  return refresh({ chosen: true });
}

function go(query) {
  const [before, wanted] = [asked, askedIn(query)];
  const isSame = (key) => wanted[key] === onShow.selection?.[key];
  const kept = isSame("model") ? [...KEYS_OF_A_MODEL, ...(isSame("class") ? KEYS_OF_A_CLASS : [])] : [];
  for (const key of kept) wanted[key] ??= before[key];
  asked = wanted;
  writeUrl("pushState");
  if (!isSame("model")) scrollTo(0, 0);
  follow();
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
  asked.threshold = String(onShow.view.cuts.threshold[sliderPosition(onShow, target.valueAsNumber)]);
  showThreshold(onShow);
  clearTimeout(nextUrl);
  nextUrl = setTimeout(writeUrl, SLIDER_RESTS_MS);
});

document.addEventListener("click", (event) => {
  const { target, ctrlKey, metaKey, shiftKey } = event;
  // The whole of a row in the list of incidents stands for its link.
  const control =
    target.closest("[data-selects], [data-sets], [data-copies], [data-reveals]") ??
    target.closest("#incident-list tr")?.querySelector("a");
  if (!control || ctrlKey || metaKey || shiftKey) return;
  event.preventDefault();
  const { selects, sets, to, copies, reveals } = control.dataset;
  if (isDefined(selects)) go(control.getAttribute("href"));
  if (copies) copy(control);
  if (sets) {
    asked[sets] = to ?? null;
    writeUrl();
    render();
  }
  if (reveals) byId(reveals).scrollIntoView({ block: "nearest" });
});

// A redraw would pull the slider or a zoom box from under the pointer.
addEventListener(
  "pointerdown",
  ({ target, button }) => (isDragging = button === 0 && Boolean(target.closest("#slider, .chart"))),
  true,
);
for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (isDragging = false));
addEventListener("popstate", () => {
  asked = askedIn(location.search);
  follow();
});
addEventListener("load", render); // The words do not wait for Plotly, and the charts follow here.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();

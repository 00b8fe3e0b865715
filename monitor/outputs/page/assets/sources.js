// Where the data comes from. Each source answers a wanted selection with the data and the selection that it could show.

const ANSWER_WITHIN_MS = 10_000;

async function askMonitor(wanted) {
  const url = `api/page${queryOf(wanted)}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(ANSWER_WITHIN_MS) }).catch(() => {
    throw new Error("it does not answer");
  });
  if (!response.ok) {
    const isExplained = response.headers.get("Content-Type")?.startsWith("text/plain");
    throw new Error(isExplained ? (await response.text()).trim() : `it answers with status ${response.status}`);
  }
  const data = await response.json();
  return [data, data.selection && { ...data.selection, at: wanted.at }];
}

function readSaved(wanted) {
  const choosesNothing = !["model", "window", "class", "segment", "entity"].some((key) => wanted[key]);
  if (choosesNothing && savedData.fleet.length) return [savedData, null];
  const menu = savedData.menus.find((each) => each.model === wanted.model) ?? savedData.menus[0];
  const { opening, windows, classes, segments } = menu;
  const selection = { ...opening, at: wanted.at };
  if (wanted.window) Object.assign(selection, { field: null, segment: null });
  if (windows.includes(wanted.window)) selection.window = wanted.window;
  if (classes.includes(wanted.class)) selection.class = wanted.class;
  if (segments.some(([field, segment]) => field === wanted.field && segment === wanted.segment)) {
    Object.assign(selection, { field: wanted.field, segment: wanted.segment });
  }
  if (selection.field && !menu.segment_windows.includes(selection.window)) selection.window = "all";
  const entities = savedData.stories.find((each) => each.model === menu.model)?.entities.map(([name]) => name);
  if (entities) selection.entity = entities.includes(wanted.entity) ? wanted.entity : entities[0];
  return [savedData, selection];
}

// Incidents and alarms one by one: the list, and the timeline of one entity.

const OUTCOMES = {
  missed: { label: "Missed", sign: "✕", hue: "breached", symbol: "x", lane: 1 },
  open: { label: "Open", sign: "◆", hue: "doubt", symbol: "diamond", lane: 1 },
  caught: { label: "Caught", sign: "●", hue: "holds", symbol: "circle", lane: 1 },
  false: { label: "False alarm", sign: "▲", hue: "wrong", symbol: "triangle-up", lane: 0 },
  waiting: { label: IS_FILE ? "Not judged" : "Waiting", sign: "△", hue: "muted", symbol: "triangle-up-open", lane: 0 },
};
const SCORES_AROUND = 15;
const MOST_DOTS = 300;

// Choosing a row again must zoom to it again, whatever the reader has done to the chart since.
let choices = 0;

const markOf = ([outcome, start, end, detected, entity]) => ({ outcome, start, end, detected, entity });
const keyOf = ({ start, entity }) => `${entity === null ? "all-" : ""}${start}`;
const entityLabel = (name) => (name === "" ? "(no name)" : name);
const entityName = (name) => (name === null ? el("i", {}, "whole model") : named(entityLabel(name)));
const sumOf = (totals) => Object.values(totals).reduce((sum, each) => sum + each);
const when = (story, at) => (story.has_times ? clock(at) : `event ${count(at)}`);
const howLong = (story, span) => (story.has_times ? duration(span) : plural(span, "event"));

function outcomeName(outcome, label = OUTCOMES[outcome].label) {
  const { sign, hue } = OUTCOMES[outcome];
  return [el("span", { class: "sign", "aria-hidden": "true", "--colour": `var(--${hue})` }, sign), label];
}

function lasted(story, { start, end }) {
  if (end === null) return `no end${YET}`;
  if (!story.has_times) return howLong(story, end - start + 1);
  return end > start ? howLong(story, end - start) : "a moment";
}

const delayOf = (story, { start, detected }) =>
  detected > start ? `after ${howLong(story, detected - start)}` : "at once";

function showTimeline(shown) {
  const { story, selection } = shown;
  byId("story").hidden = !story;
  if (!story) return;
  const hasEntities = story.entities.some(([name]) => name !== "");
  const options = story.entities.map(([entity, missed]) => [
    { entity },
    entityLabel(entity) + (missed ? ` (${count(missed)} missed)` : ""),
  ]);
  showSelector("entity", hasEntities ? options : [], selection);
  showList(shown, hasEntities);

  const held = story.timelines.find((each) => each.entity === selection.entity);
  const own = held
    ? held.marks.map((each) => markOf([...each, selection.entity]))
    : story.rows.map(markOf).filter((each) => each.entity === selection.entity);
  const marks = [...own, ...story.whole.marks.map((each) => markOf([...each, null]))];
  const chosen = marks.find((each) => keyOf(each) === selection.at);
  const heading = [
    hasEntities ? ["Timeline of ", entityName(selection.entity)] : "Timeline",
    chosen && el("small", {}, " ", link({ ...selection, at: null }, "show all of it")),
  ];
  showChart("timeline", { ...selection, choices }, heading, timelineChart(shown, held?.scores, marks, chosen));
  card("timeline-note", aboutTimeline(shown, held));
}

function showList({ story, selection }, hasEntities) {
  const { totals } = story;
  const only = Object.hasOwn(totals, asked.outcome) && totals[asked.outcome] ? asked.outcome : null;
  const filter = (outcome, label) => choice("outcome", outcome, only === outcome, label);
  const filters = Object.keys(OUTCOMES)
    .filter((outcome) => totals[outcome])
    .map((outcome) => filter(outcome, [outcomeName(outcome), " ", el("b", {}, count(totals[outcome]))]));
  const marks = story.rows.map(markOf).filter((each) => !only || each.outcome === only);
  const rows = marks.map((mark) => {
    const target = { ...selection, entity: mark.entity ?? selection.entity, at: keyOf(mark) };
    return {
      current: isPartOf(target, selection),
      cells: [
        [outcomeName(mark.outcome), mark.outcome === "caught" && el("small", {}, ` ${delayOf(story, mark)}`)],
        ...(hasEntities ? [entityName(mark.entity)] : []),
        revealing("timeline-card", link(target, when(story, mark.start))),
        lasted(story, mark),
      ],
    };
  });
  const header = ["Outcome", hasEntities && "Entity", "Start", "Lasted"].filter(Boolean);
  const every = only ? totals[only] : sumOf(totals);
  fill(
    byId("incident-list"),
    title("Incidents and false alarms"),
    el("div", { class: "filters" }, filters.length > 1 && [filter(null, "All"), filters]),
    rows.length ? listTable("Incidents and false alarms", header, rows, header.length - 1) : why("There are none."),
    note(
      (selection.field || selection.window !== "all") &&
        "The list and the timeline do not follow the window or the segment. ",
      rows.length < every && `Listed are ${count(rows.length)} of ${count(every)}: the latest of each outcome. `,
      story.most_kept && `The monitor keeps the latest ${count(story.most_kept)} incidents, and as many alarms. `,
      totals.open > 0 && "An open incident is under way, and has had no flag yet. ",
      totals.waiting > 0 &&
        (story.settle
          ? prose(`An alarm waits for \`incidents.settle\` (${story.settle}), since a range may still come for it.`)
          : "An alarm is not judged if it came after the labels stopped."),
    ),
  );
}

function aboutTimeline({ story, model }, held) {
  if (!held)
    return [
      `To stay small, this report holds the timelines of ${count(story.timelines.length)} of `,
      `${count(story.entity_count)} entities, missed ones first. For this one, only what is listed is drawn.`,
    ];
  const { scores } = held;
  const drawn = held.marks.length + story.whole.marks.length;
  const every = sumOf(held.totals) + sumOf(story.whole.totals);
  const traced = `the ${story.most_traced} entities with the latest incidents or alarms`;
  return [
    !scores && `Scores are kept only for ${traced}, and this is not one of them. `,
    !scores && !held.marks.length && "Nothing is on record under this name. ",
    scores?.of === 0 && "These events have no scores. ",
    scores?.of > 0 && story.most_traced && `Scores are kept for ${traced}, and old ones thin out. `,
    scores?.values.length < scores?.of &&
      `Drawn are ${count(scores.values.length)} of ${count(scores.of)} scores: the highest and lowest of each stretch. `,
    scores?.of > 0 && !isDefined(model.threshold) && "The events bring their own flags, so no threshold is known. ",
    drawn < every && `Drawn are ${count(drawn)} of ${count(every)} incidents and alarms: the latest of each outcome. `,
    !story.most_traced &&
      story.timelines.length < story.entity_count &&
      `This report holds the timelines of ${count(story.timelines.length)} of ${count(story.entity_count)} entities.`,
  ];
}

function timelineChart({ story, model }, scores, marks, chosen) {
  const place = story.has_times ? onDateAxis : (at) => at;
  let sum = 0;
  const times = (scores?.steps ?? []).map((step) => (sum += step));
  const x = times.map(place);
  // A range may reach past the events at either end, or have no end.
  const spanOf = ({ start, end }) => [Math.max(start, story.first), Math.min(end ?? Infinity, story.last)];
  const range = chosen && rangeAround(spanOf(chosen), times, story);
  const inView = times
    .map((_, row) => row)
    .filter((row) => !range || (times[row] >= range[0] && times[row] <= range[1]));
  const dots = inView.length <= MOST_DOTS ? inView : [];
  const extent = times.length > 1 ? [times[0], times.at(-1)] : [story.first, story.last];

  const groups = Object.keys(OUTCOMES)
    .reverse() // So that a miss is drawn over the rest.
    .map((outcome) => [outcome, marks.filter((each) => each.outcome === outcome)])
    .filter(([, own]) => own.length);
  const thresholds = [
    [model.threshold, "ink", "threshold"],
    [askedNumber("tried"), "trial", "tried"],
  ].filter(([value]) => isDefined(value) && times.length);
  const traces = [
    {
      name: "score",
      x,
      y: scores?.values ?? [],
      mode: "lines",
      line: { color: colour("right"), width: 1.25 },
      hovertemplate: `${story.has_times ? "%{x|%Y-%m-%d %H:%M:%S}" : "event %{x:,}"}<br>score %{y}<extra></extra>`,
    },
    {
      x: dots.map((row) => x[row]),
      y: dots.map((row) => scores.values[row]),
      mode: "markers",
      marker: { color: colour("right"), size: 4 },
      hoverinfo: "skip",
    },
    ...thresholds.map(([value, hue, name]) => ({ name, ...guide(extent.map(place), [value, value], hue, "dash") })),
    { x: extent.map(place), y: [0, 0], yaxis: "y2", mode: "markers", opacity: 0, hoverinfo: "skip" },
    ...groups.flatMap(([outcome, own]) => markTraces(story, outcome, own, (mark) => spanOf(mark).map(place), place)),
  ];
  const fixed = { fixedrange: true, showgrid: false, zeroline: false };
  return {
    traces,
    doubleClick: "autosize",
    layout: {
      hovermode: "closest",
      xaxis: {
        ...(story.has_times ? { type: "date" } : { type: "linear", title: "event" }),
        ...(range && { range: range.map(place) }),
        showgrid: false,
      },
      yaxis: { domain: [0, times.length ? 0.8 : 0.5], fixedrange: true, visible: times.length > 0 },
      yaxis2: { ...fixed, domain: [times.length ? 0.82 : 0.52, 1], range: [-0.6, 1.6], visible: false },
      yaxis3: { ...fixed, overlaying: "y", range: [0, 1], visible: false },
    },
    legend: [
      times.length > 0 && legendKey("line", "right", "score"),
      thresholds.map(([value, hue, name]) => legendKey("dash", hue, `${name} ${value}`)),
      groups
        .toReversed()
        .map(([outcome]) => el("span", {}, outcomeName(outcome, OUTCOMES[outcome].label.toLowerCase()))),
    ],
  };
}

// A band over the scores, and above it a sign, which stays in sight however short the band is.
function markTraces(story, outcome, marks, ends, place) {
  const { label, hue, symbol, lane } = OUTCOMES[outcome];
  const spans = marks.map(ends);
  const words = (mark) =>
    [
      label + (outcome === "caught" ? ` ${delayOf(story, mark)}` : ""),
      mark.entity === null && "a range of the whole model",
      `from ${when(story, mark.start)}`,
      mark.end === null ? `no end${YET}` : `to ${when(story, mark.end)}`,
    ].filter(Boolean);
  return [
    {
      x: spans.flatMap(([start, end]) => [start, start, end, end, start, null]),
      y: spans.flatMap(() => [0, 1, 1, 0, 0, null]),
      yaxis: "y3",
      mode: "lines",
      fill: "toself",
      fillcolor: faint(hue, 0.18),
      line: { color: faint(hue, lane ? 0.45 : 0.2), width: 1 },
      hoverinfo: "skip",
    },
    {
      x: spans.flatMap((each) => [...each, null]),
      y: spans.flatMap(() => [lane, lane, null]),
      yaxis: "y2",
      mode: "lines",
      line: { color: faint(hue, 0.5), width: 5 },
      hoverinfo: "skip",
    },
    {
      name: outcome,
      x: marks.map((mark, index) => (outcome === "caught" ? place(mark.detected) : spans[index][0])),
      y: marks.map(() => lane),
      yaxis: "y2",
      mode: "markers",
      marker: { symbol, color: colour(hue), size: outcome === "missed" ? 14 : 10 },
      text: marks.map((mark) => words(mark).join("<br>")),
      hovertemplate: "%{text}<extra></extra>",
    },
  ];
}

// As much again on each side, and at least a few scores.
function rangeAround([start, end], times, story) {
  const before = times.findLastIndex((at) => at < start);
  const after = times.findLastIndex((at) => at <= end) + 1;
  const reaches = [start - times[before - SCORES_AROUND + 1], times[after + SCORES_AROUND - 1] - end].filter(isDefined);
  const least = reaches.length ? Math.min(...reaches) : (story.last - story.first) / 50;
  const margin = Math.max(end - start, least) || 1;
  return [start - margin, Math.min(end + margin, story.last + margin / 10)];
}

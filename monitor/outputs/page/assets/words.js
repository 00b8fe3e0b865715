// Numbers, times and metrics as people read them.

const savedData = byId("saved-data") && JSON.parse(byId("saved-data").textContent);
const IS_FILE = Boolean(savedData) && !savedData.overview.monitor;
const YET = IS_FILE ? "" : " yet"; // Nothing more will come of a file.

// A file's times are shown in the zone in which they were read; live ones, in the reader's.
const TIME_ZONE = savedData?.saved.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
const ISO_LIKE = new Intl.DateTimeFormat("sv-SE", { timeZone: TIME_ZONE, dateStyle: "short", timeStyle: "medium" });

const METRIC_NAMES = {
  recall: "Recall",
  false_positive_rate: "False positive rate",
  precision: "Precision",
  f1: "F1",
  roc_auc: "ROC AUC",
  pr_auc: "PR AUC",
  accuracy: "Accuracy",
  flag_rate: "Flag rate",
  score_distribution: "Median score",
  incident_recall: "Incident recall",
  incident_f1: "Incident F1",
  false_alarms: "False alarms",
  false_alarms_per_day: "False alarms a day",
  time_to_detect_seconds: "Time to detect",
};
const BY_INCIDENT = ["incident_recall", "false_alarms_per_day"];
const RATES = ["recall", "false_positive_rate", "precision"];
const WITHHELD = "Withheld: see the notice above.";
// Worst first, each with its sign and its name.
const STATES = {
  breached: ["✕", "Breached"],
  warning: ["!", "Warning"],
  unevaluable: ["!", "Cannot tell"],
  doubtful: ["?", "Doubtful"],
  waiting: ["…", IS_FILE ? "No evidence" : "Waiting"],
  unconfirmed: ["…", "Unconfirmed"],
  holds: ["✓", "Holds"],
  unjudged: ["–", "No objective"],
  retired: ["–", "Retired"],
};
const signOf = (state) => STATES[state][0];
const stateLabel = (state) => el("span", { class: `state ${state}` }, STATES[state].join(" "));

const isDefined = (value) => value !== null && value !== undefined && !Number.isNaN(value);
// A sum of weights need not be whole.
const count = (value) =>
  value.toLocaleString("en-US", value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const shortName = (metric) => (metric === "false_positive_rate" ? "FPR" : METRIC_NAMES[metric]);
const inSentence = (metric) => METRIC_NAMES[metric].replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase());

// Three significant digits, and more where they would turn a near miss into a perfect score.
function rate(value) {
  if (!isDefined(value)) return "undefined";
  if (value === 0 || Math.abs(value - 1) < 1e-14) return String(Math.round(value)); // Weights round as they add up.
  if (value >= 100) return count(Math.round(value)); // A count a day has no ceiling.
  let digits = 3;
  while (Number(value.toPrecision(digits)) === 1) digits += 1;
  return value.toPrecision(digits);
}

function roughScore(value, digits = 4) {
  if (value > 0.9999 && value < 1) return `1−${(1 - value).toExponential(digits - 2)}`;
  const rounded = Number(value.toPrecision(digits));
  return rounded && (Math.abs(rounded) < 1e-3 || Math.abs(rounded) >= 1e7) ? rounded.toExponential() : String(rounded);
}

const dateTime = (seconds) => ISO_LIKE.format(seconds * 1000);

// Plotly knows no time zones, so it is given the time on the clock.
function onDateAxis(seconds) {
  const milliseconds = Math.round(seconds * 1000);
  const whole = Math.floor(milliseconds / 1000);
  return `${dateTime(whole)}.${String(milliseconds - 1000 * whole).padStart(3, "0")}`;
}

// Without the date, if it is today's.
function clock(seconds) {
  const [day, time] = dateTime(seconds).split(" ");
  return !savedData && dateTime(Date.now() / 1000).startsWith(day) ? time : `${day} ${time}`;
}

function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  if (whole < 90) return `${whole} s`;
  if (whole < 5400) return `${Math.round(whole / 60)} min`;
  return whole < 172800 ? `${Math.round(whole / 3600)} h` : `${Math.round(whole / 86400)} days`;
}

const isCountWindow = (window) => /^\d+$/.test(window);

// A breach may have begun in a window that the settings no longer have.
const windowName = (window) => onShow.data.window_names[window]?.replace(/^the /, "") ?? `last ${window}`;

// The monitor's own words come in parts: text, users' names and times.
const inWords = (parts) =>
  parts.map((part) => (typeof part === "string" ? part : "name" in part ? named(part.name) : clock(part.time)));

const segmentName = ({ field, segment }) => [named(field), " = ", named(segment)];
const inVersion = (name) => isDefined(name) && [" in version ", named(name)];
const withVersion = ({ version }) => isDefined(version) && [" with version ", named(version)];
const limitsOf = ({ min, max }) => [min, max].filter(isDefined);
const goalOf = ({ min, max }) =>
  [isDefined(min) && `at least ${min}`, isDefined(max) && `at most ${max}`].filter(Boolean).join(" and ");
const ruleOf = ({ score_direction: direction }, threshold) =>
  `score ${direction === "lower" ? "<=" : ">="} ${threshold}`;
const meets = ({ min, max }, value) => value >= (min ?? 0) && value <= (max ?? Infinity);

// A rate, with a sign for the side of its objective on which it lies. Only the monitor says "breached".
function judged(value, objective) {
  if (!objective || !isDefined(value)) return rate(value);
  const [state, verb] = meets(objective, value) ? ["holds", "Meets"] : ["breached", "Misses"];
  const label = `${verb} the objective of ${goalOf(objective)}`;
  return [
    rate(value),
    " ",
    el("span", { class: `mark ${state}`, role: "img", "aria-label": label, title: label }, signOf(state)),
  ];
}

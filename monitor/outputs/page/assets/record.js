// What the past says about the objectives: the breaches, and the range of the hourly flag rate.

const MOST_BREACHES = 10;

function showBreaches({ data, selection }) {
  const own = data.overview.breaches.filter((each) => each.model === selection?.model);
  const rows = own
    .slice(-MOST_BREACHES)
    .reverse()
    .map((each) => {
      const place = Object.entries(each.segment).map(([field, segment]) => [", ", segmentName({ field, segment })]);
      const lasted = each.ended === null ? "not ended" : duration(each.ended - each.started);
      const ofClass = !BY_INCIDENT.includes(each.metric) && [" of ", named(each.class)];
      return { cells: [[shortName(each.metric), ofClass, place, inVersion(each.version)], clock(each.started), lasted, rate(each.worst)] };
    });
  card(
    "breaches",
    rows.length > 0 && [
      title("Breaches ", rows.length < own.length && el("small", {}, `the last ${rows.length} of ${count(own.length)}`)),
      listTable("Breaches", ["Objective", "Started", "Lasted", "Worst"], rows, 2),
      savedData && !data.overview.monitor && note("These would have paged, had a monitor read the events as they came."),
    ],
  );
}

function showFlagRates({ model }) {
  const rows = Object.entries(model?.hourly_flag_rates ?? {}).map(([name, { lowest, highest, hours }]) => ({
    cells: [named(name), rate(lowest), rate(highest), count(hours)],
  }));
  card(
    "flag-rates",
    rows.length > 0 && [
      title("Flag rate by the hour"),
      listTable("Flag rate by the hour", ["Class", "Lowest", "Highest", "Hours"], rows),
      note(prose("A limit on `flag_rate` holds at every hour, so set it outside this range.")),
    ],
  );
}

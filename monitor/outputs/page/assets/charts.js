// Draws with Plotly. Plotly reads markup in its labels, so no name ever reaches it: titles and legends are plain elements.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const faint = (name, opacity) =>
  `rgba(${colour(name)
    .match(/\w\w/g)
    .map((hex) => parseInt(hex, 16))},${opacity})`;
const legendKey = (shape, name, ...label) => el("span", { class: `key ${shape}`, "--colour": `var(--${name})` }, label);

const chartSizes = new ResizeObserver((entries) => {
  for (const { target } of entries) if (target.layout && target.offsetWidth) Plotly.Plots.resize(target);
});

// `content` is a reason why there is no chart, or {traces, layout, legend}, and perhaps what `doubleClick` does.
function showChart(id, selection, heading, content) {
  const figure = byId(id);
  if (!figure.firstChild) {
    figure.append(el("figcaption"), el("div", { class: "chart", role: "img" }), el("div"));
    chartSizes.observe(figure.children[1]);
  }
  const [caption, chart, below] = figure.children;
  figure.hidden = false;
  chart.hidden = typeof content === "string";
  fill(caption, title(heading));
  fill(below, chart.hidden ? why(content) : el("p", { class: "legend note" }, content.legend));
  chart.setAttribute("aria-label", caption.textContent);
  if (chart.hidden || !window.Plotly) return;
  const config = { displayModeBar: false, showTips: false, doubleClick: content.doubleClick ?? "reset" };
  Plotly.react(chart, content.traces, themed(content.layout, queryOf(selection)), config);
}

function themed(layout, revision) {
  const axis = ({ title: text, ...own }) => ({
    gridcolor: colour("line"),
    linecolor: colour("line"),
    zeroline: false,
    automargin: true,
    title: { text, standoff: 6 },
    ...own,
  });
  return {
    uirevision: revision, // While it stays the same, so does the reader's zoom.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // A finger must be able to scroll.
    showlegend: false,
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("muted") },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("muted"), font: { color: colour("ink") } },
    ...layout,
    margin: { l: 40, r: 22, t: 6, b: 24, ...layout.margin },
    xaxis: axis(layout.xaxis),
    yaxis: axis(layout.yaxis),
  };
}

function guide(x, y, name, dash) {
  return { x, y, mode: "lines", line: { color: colour(name), width: 1.5, dash }, hoverinfo: "skip" };
}

function upright(x, name, dash) {
  return { type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: colour(name), width: 1.5, dash } };
}

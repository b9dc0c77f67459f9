// Draws what viewer.py packs, with Plotly. Names go in as text, never as markup.
const PALETTES = JSON.parse(document.body.dataset.palettes);
const GREY = "rgba(140, 140, 140, 0.6)";
const RULE = "rgba(140, 140, 140, 0.25)";
const MARGIN = { l: 58, r: 10, t: 6, b: 42 };
const CHART_HEIGHT = 190;
const LEAST_HEIGHT = 140; // of an image, so that its axis has room for a name
const BLANK = "#a6a6a6"; // where there is no data, as in style.py
const FONT_SIZE = 11;

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Plotly reads a few HTML tags in its labels, and mathematics between dollar signs.
const literal = (text) => element("p", {}, text).innerHTML.replaceAll("$", "&#36;");
const bytesOf = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

function unpacked(values) {
  if (Array.isArray(values)) return values;
  return Array.from(new Float32Array(bytesOf(values.floats).buffer), (x) => x + values.offset);
}

function axis(label, more = {}) {
  const title = { text: literal(label), standoff: 4 };
  return { title, gridcolor: RULE, linecolor: GREY, zeroline: false, exponentformat: "e", ...more };
}

function logarithmic(decades = 3) {
  if (decades > 2.5) return { type: "log", exponentformat: "power", dtick: Math.ceil(decades / 6) };
  const dtick = decades > 0.8 ? "D2" : null; // at 1, 2 and 5
  return { type: "log", tickformat: "~g", minorloglabels: "complete", dtick };
}

function counting(values) {
  return values.length < 9 && values.every((x, n) => x === n + 1) ? { dtick: 1 } : {};
}

function chartParts({ x_label, y_label, lines, log_x, log_y, y_range }) {
  const traces = lines.map(({ name, x, y, look, is_dots, fill }) => {
    const [color, dash] = look ?? [GREY, "solid"];
    return {
      name: literal(name),
      showlegend: false,
      x: unpacked(x),
      y: unpacked(y),
      mode: is_dots ? "markers" : "lines",
      line: { color, dash, width: fill ? 0 : look ? 1.6 : 4 },
      marker: { color },
      fill,
      fillcolor: RULE,
    };
  });
  const range = y_range && (log_y ? y_range.map(Math.log10) : y_range);
  const xaxis = axis(x_label, log_x ? logarithmic() : counting(traces[0].x));
  const yaxis = axis(y_label, { ...(log_y ? logarithmic(range[1] - range[0]) : {}), range });
  return [traces, { xaxis, yaxis, margin: MARGIN, height: CHART_HEIGHT + MARGIN.t + MARGIN.b }];
}

// With the longest of its numbers, in whatever font the reader has.
function barWidth() {
  const context = element("canvas").getContext("2d");
  context.font = `${FONT_SIZE}px ${getComputedStyle(document.body).fontFamily}`;
  return 26 + context.measureText("−0.00000").width;
}

function imageParts({ plane, values, scale: [colours, zmin, zmax] }, width) {
  const [x, y, flat] = [plane.x, plane.y, values].map(unpacked);
  const z = y.map((_, row) => flat.slice(row * x.length, (row + 1) * x.length));
  const colorbar = { thickness: 9, outlinewidth: 0, xpad: 4, ypad: 0, exponentformat: "e" };
  const hovertemplate = "%{x:.4g}, %{y:.4g}: %{z:.4g}<extra></extra>";
  const image = { type: "heatmap", x, y, z, zmin, zmax, colorbar, hovertemplate };
  const margin = { ...MARGIN, l: 46, r: barWidth(), autoexpand: false };
  const inner = Math.max(LEAST_HEIGHT, (width - margin.l - margin.r) * plane.aspect);
  const height = inner + margin.t + margin.b;
  const [xaxis, yaxis] = [plane.x_label, plane.y_label].map((l) => axis(l, { showgrid: false }));
  const layout = { xaxis, yaxis, margin, height, plot_bgcolor: BLANK };
  return [[{ ...image, colorscale: PALETTES[colours] }], layout];
}

function legend({ lines, label }) {
  if (!lines) return label ? [`Colours show ${label}.`] : [];
  const entries = lines.filter(({ name }) => name).reverse();
  return entries.map(({ name, look, is_dots, fill }) => {
    const [colour, dash] = look ?? [GREY, "solid"];
    const key = element("i", { className: is_dots ? "dots" : fill ? "band" : dash });
    key.style.color = colour;
    return element("span", {}, key, name);
  });
}

// A plot is drawn once it has a width, and again when that or the theme changes.
const panels = new Map();
const sizes = new ResizeObserver((seen) => {
  const changed = seen.filter(({ target }) => target.clientWidth !== target.layout?.width);
  requestAnimationFrame(() => changed.forEach(({ target }) => draw(target)));
});

function draw(plot) {
  const [panel, width] = [panels.get(plot), plot.clientWidth];
  if (!width) return;
  const [traces, layout] = panel.plane ? imageParts(panel, width) : chartParts(panel);
  const { color, fontFamily: family } = getComputedStyle(document.body);
  const clear = { paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)" };
  // On a touch screen, a drag has to scroll the page.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  const font = { color, family, size: FONT_SIZE };
  const whole = { ...clear, ...layout, width, dragmode, font, uirevision: panel.view };
  Plotly.react(plot, traces, whole, { displayModeBar: false, showTips: false });
}

function show(row, list) {
  row.classList.toggle("images", Boolean(list[0].plane));
  row.classList.toggle("flat", list[0].plane?.aspect < 0.6);
  list.forEach((panel, n) => {
    if (!row.children[n]) {
      const plot = element("div", { className: "plot", role: "img", ariaLabel: panel.title });
      const names = element("div", { className: "legend" });
      row.append(element("div", {}, element("b", {}, panel.title), plot, names));
      sizes.observe(plot);
    }
    const [, plot, names] = row.children[n].children;
    names.replaceChildren(...legend(panel));
    panels.set(plot, panel);
    if (plot.layout) draw(plot);
  });
}

for (const row of document.querySelectorAll("[data-panels]")) {
  show(row, JSON.parse(row.dataset.panels));
}

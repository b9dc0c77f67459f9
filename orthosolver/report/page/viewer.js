// Plays what viewer.py packs.
const MILLISECONDS_A_FRAME = 400;
const BLUE = ["#0072B2", "solid"];

function menu(name, title, options, first = 0) {
  const input = element("select", { name }, ...options.map((text, n) => new Option(text, n)));
  input.value = first;
  return { input, label: element("label", { hidden: options.length < 2 }, title, input) };
}

function slider(name, count, first = 0) {
  const input = element("input", { name, type: "range", max: count - 1, value: first });
  const text = element("span");
  return { input, text, label: element("label", { hidden: count < 2 }, text, input) };
}

async function levelsOf({ levels, top }) {
  const stream = new Blob([bytesOf(levels)]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new (top > 255 ? Uint16Array : Uint8Array)(await new Response(stream).arrayBuffer());
}

function lineRows(content, [truth, prediction, error, bar], parts, label) {
  const line = (name, y, look, more) => ({ name, x: content.x, y, look, ...more });
  const chart = ({ title, scale: [, low, high] }, ...lines) => {
    const y_range = [low - 0.05 * (high - low), high + 0.05 * (high - low)];
    return { title, x_label: content.x_label, y_label: label, lines, y_range };
  };
  const band = (bar ? [1, -1] : []).map((sign) =>
    line(sign > 0 ? "Error bars" : "", bar.values.map((x) => sign * x), null, { fill: "tozeroy" }),
  );
  const both = [line("Truth", truth.values), line("Prediction", prediction.values, BLUE)];
  return [
    [
      chart({ ...truth, title: "Truth and prediction" }, ...both),
      chart(error, ...band, line("Prediction less truth", error.values, BLUE)),
    ],
    parts.map((part) => chart(part, line("", part.values, BLUE))),
  ];
}

function imageRows({ plane }, fields, parts, label) {
  return [fields, parts].map((row) => row.map((field) => ({ ...field, plane, label })));
}

async function start(viewer) {
  const content = JSON.parse(viewer.dataset.content);
  const levels = await levelsOf(content);
  const [, channels, count, times, slices, up, across] = content.shape;
  const trajectory = menu("trajectory", content.unit, content.cases.map((c) => c.name), 1);
  const channel = menu("channel", "Channel", content.channels);
  const [frame, slice] = [slider("frame", times), slider("slice", slices, slices >> 1)];
  const controls = [trajectory, channel, frame, slice];
  const button = element("button", { type: "button", hidden: times < 2 }, "Play");
  const rows = [0, 1].map(() => element("div", { className: "panels" }));

  function update() {
    const [run, own, time, depth] = controls.map(({ input }) => Number(input.value));
    frame.text.textContent = content.cases[run].frames[time];
    slice.text.textContent = content.slices[depth];
    const fields = content.fields.map((title, n) => {
      const first = (((run * channels + own) * count + n) * times + time) * slices + depth;
      const scale = content.scales[run][own][n];
      const step = (scale[2] - scale[1]) / content.top;
      const stored = levels.subarray(first * up * across, (first + 1) * up * across);
      const values = Array.from(stored, (x) => (x > content.top ? NaN : scale[1] + x * step));
      return { title, scale, values };
    });
    const parts = fields.splice(fields.length - content.parts);
    const rowsOf = content.plane ? imageRows : lineRows;
    const lists = rowsOf(content, fields, parts, content.channels[own]);
    // A zoom lasts from frame to frame, and ends with the run or the channel.
    const view = `${run} ${own}`;
    lists.forEach((list, n) => list.length && show(rows[n], list.map((p) => ({ ...p, view }))));
  }

  let timer;
  function play() {
    frame.input.value = (Number(frame.input.value) + 1) % times;
    update();
    timer = setTimeout(play, MILLISECONDS_A_FRAME);
  }
  function setPlaying(isPlaying) {
    button.textContent = isPlaying ? "Pause" : "Play";
    isPlaying ? play() : clearTimeout(timer);
  }
  button.addEventListener("click", () => setPlaying(button.textContent === "Play"));
  for (const event of ["pointerdown", "input"]) {
    frame.input.addEventListener(event, () => setPlaying(false));
  }
  const labels = controls.map(({ label }) => label);
  const bar = element("div", { className: "controls" }, ...labels.slice(0, 2), button, ...labels.slice(2));
  viewer.append(bar, ...rows);
  viewer.addEventListener("input", update);
  update();
}

document.querySelectorAll(".viewer").forEach(start);

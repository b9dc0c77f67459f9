// Plays what viewer.py packs. Names go in as text nodes, never as markup.
const LINE = { width: 600, height: 260, margin: 6 };

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function menu(name, title, options, first = 0) {
  const input = element("select", { name }, ...options.map((text, n) => new Option(text, n)));
  input.value = first;
  return { input, count: options.length, label: element("label", {}, title, input) };
}

function slider(name, title, values) {
  const input = element("input", { name, type: "range", max: values.length - 1, value: 0 });
  const text = element("span");
  const describe = () => (text.textContent = `${title} ${values[input.value]}`);
  input.addEventListener("input", describe);
  describe();
  return { input, count: values.length, label: element("label", {}, text, input) };
}

async function unpack(text) {
  const packed = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function drawLine(canvas, levels, top) {
  const { width, height, margin } = LINE;
  const context = Object.assign(canvas, { width, height }).getContext("2d");
  levels.forEach((level, n) => {
    const y = height - margin - (level / top) * (height - 2 * margin);
    const isMasked = level > top || levels[n - 1] > top;
    context[isMasked ? "moveTo" : "lineTo"](((n + 0.5) / levels.length) * width, y);
  });
  Object.assign(context, { strokeStyle: "#0072B2", lineWidth: 2.5, lineJoin: "round" }).stroke();
}

function drawImage(canvas, levels, width, palette) {
  const height = levels.length / width;
  const image = new ImageData(width, height);
  levels.forEach((level, n) => {
    const row = height - 1 - Math.floor(n / width); // the first axis runs up, as in the figures
    image.data.set(palette[level] ?? [], 4 * (row * width + (n % width))); // masked stays clear
  });
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
}

function panel(content, title, levels, { colours, low, high }) {
  const canvas = element("canvas", { role: "img", ariaLabel: title });
  const figure = element("figure", {}, element("figcaption", {}, title), canvas);
  if (content.isLine) {
    drawLine(canvas, levels, content.top);
    figure.append(element("div", { className: "range" }, `${low} to ${high}`));
    return figure;
  }
  const palette = content.palettes[colours];
  const stops = palette.filter((_, n) => n % 18 === 0).map(([r, g, b]) => `rgb(${r} ${g} ${b})`);
  const bar = element("div", { className: "bar" });
  bar.style.background = `linear-gradient(to right, ${stops})`;
  drawImage(canvas, levels, content.shape.at(-1), palette);
  canvas.style.aspectRatio = `${content.grid[1]} / ${content.grid[0]}`; // as before thinning
  const ends = [low, high].map((end) => element("span", {}, end));
  figure.append(bar, element("div", { className: "range" }, ...ends));
  return figure;
}

async function start(section) {
  const content = JSON.parse(section.dataset.content);
  const levels = await unpack(content.levels);
  const [, channels, panels, times, slices, rows, columns] = content.shape;
  const controls = [
    menu("trajectory", "Test trajectory", content.cases, 1),
    menu("channel", "Channel", content.channels),
    slider("frame", "Predicted frame", content.frames),
    slider("slice", "Slice at point", content.slices),
  ];
  const grid = element("div", { className: content.isLine ? "panels lines" : "panels" });

  function draw() {
    const [trajectory, channel, time, slice] = controls.map(({ input }) => Number(input.value));
    const figures = content.panels.map((title, n) => {
      const field = (trajectory * channels + channel) * panels + n;
      const first = ((field * times + time) * slices + slice) * rows * columns;
      const own = levels.subarray(first, first + rows * columns);
      return panel(content, title, own, content.scales[field]);
    });
    grid.replaceChildren(...figures);
  }

  const labels = controls.filter(({ count }) => count > 1).map(({ label }) => label);
  section.append(element("div", { className: "controls" }, ...labels), grid);
  section.addEventListener("input", draw);
  draw();
}

document.querySelectorAll(".viewer").forEach(start);

// The menu: the dataset to show, its sections, and the theme.
const parts = [...document.querySelectorAll("[data-dataset]")];
const dataset = menu("dataset", "", parts.map((part) => part.dataset.dataset));
const links = element("div", { className: "links" });
const theme = element("button", { type: "button", name: "theme" });
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function showDataset() {
  parts.forEach((part, n) => (part.hidden = n !== Number(dataset.input.value)));
  const headings = [...document.querySelectorAll("[data-short]")];
  headings.forEach((heading) => heading.removeAttribute("id"));
  const listed = headings.filter((each) => each.dataset.short && !each.closest("[hidden]"));
  listed.forEach((heading) => (heading.id = heading.dataset.short.toLowerCase()));
  links.replaceChildren(...listed.map((h) => element("a", { href: `#${h.id}` }, h.dataset.short)));
}

function setTheme(isDark) {
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  theme.textContent = isDark ? "Light" : "Dark";
  panels.forEach((_, plot) => plot.layout && draw(plot));
}

// The history's own entry outlasts a reload, and needs no storage.
const remember = (more) => history.replaceState({ ...history.state, ...more }, "");

// The plots get their heights later, and would push the section away.
const settling = new ResizeObserver(() => {
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
});

function setPrinting(isPrinting) {
  document.body.classList.toggle("printing", isPrinting);
  panels.forEach((_, plot) => draw(plot));
}

const kept = history.state ?? {};
dataset.input.ariaLabel = "Dataset";
dataset.input.value = kept.dataset ?? 0;
dataset.input.addEventListener("input", () => {
  remember({ dataset: dataset.input.value });
  showDataset();
});
theme.addEventListener("click", () => {
  const isDark = theme.textContent === "Dark";
  remember({ isDark });
  setTheme(isDark);
});
addEventListener("hashchange", () => {
  remember({ dataset: dataset.input.value, isDark: theme.textContent === "Light" });
});
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
for (const event of ["wheel", "pointerdown", "keydown"]) {
  addEventListener(event, () => settling.disconnect());
}
document.querySelector("nav").append(dataset.label, links, theme);
new ResizeObserver(([{ target }]) => {
  document.body.style.setProperty("--below-menu", `${target.offsetHeight}px`);
}).observe(document.querySelector("nav"));
showDataset();
setTheme(kept.isDark ?? prefersDark.matches);
settling.observe(document.querySelector("main"));

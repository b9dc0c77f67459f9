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

dataset.input.ariaLabel = "Dataset";
dataset.input.addEventListener("input", showDataset);
theme.addEventListener("click", () => setTheme(theme.textContent === "Dark"));
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
document.querySelector("nav").append(dataset.label, links, theme);
showDataset();
setTheme(prefersDark.matches);

// Views, keys and the theme.

const VIEWS = ["findings", "matrix", "compare", "operators", "rules", "environment"];
const DRAWERS = { findings: showFindings, matrix: showMatrix, compare: showComparison, operators: showOperators };

const viewOf = (state) => (VIEWS.includes(state.view) ? state.view : "findings");

function show() {
  const state = currentState();
  const view = viewOf(state);
  const left = document.activeElement.closest("main > section");
  for (const name of VIEWS) byId(`view-${name}`).hidden = name !== view;
  for (const tab of byId("tabs").querySelectorAll("a")) markCurrent(tab, tab.dataset.view === view);
  DRAWERS[view]?.(state);
  // The keyboard would otherwise be stranded in a view that is now hidden.
  if (left?.hidden && view === "findings") byId("detail").focus({ preventScroll: true });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const inFindings = viewOf(currentState()) === "findings";
  if (event.key === "/") {
    event.preventDefault();
    if (!inFindings) location.hash = address({ view: "findings" });
    show();
    byId("filter-q").focus();
  } else if (inFindings && (event.key === "j" || event.key === "k")) {
    stepSelection(event.key === "j" ? 1 : -1);
  } else if (inFindings && event.key === "c") {
    byId("detail").querySelector(".source button")?.click();
  }
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const chosen = document.documentElement.dataset;
  const isDark = () => (chosen.theme ? chosen.theme === "dark" : system.matches);
  const label = () => (byId("theme").textContent = isDark() ? "Light theme" : "Dark theme");
  byId("theme").addEventListener("click", () => {
    chosen.theme = isDark() ? "light" : "dark";
    label();
  });
  system.addEventListener("change", label);
  label();
}

setUpTheme();
setUpFilters();
setUpMatrix();
setUpOperators();
showWhatIsNew();
show();
if (currentState().finding) byId("tabs").scrollIntoView();
addEventListener("hashchange", show);
addEventListener("keydown", onKey);

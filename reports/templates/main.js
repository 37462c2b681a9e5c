// Views, keys and the theme.

const VIEWS = ["findings", "matrix", "compare", "operators", "rules", "environment"];
const DRAWERS = { findings: showFindings, matrix: showMatrix, compare: showComparison, operators: showOperators };

const THEME = "zerodim-theme";

const viewOf = (state) => (VIEWS.includes(state.view) ? state.view : "findings");

function show() {
  const state = currentState();
  const view = viewOf(state);
  const left = document.activeElement.closest("main > section");
  for (const name of VIEWS) byId(`view-${name}`).hidden = name !== view;
  for (const tab of byId("tabs").querySelectorAll("a")) {
    markCurrent(tab, tab.dataset.view === view);
    tab.href = address({ ...state, view: tab.dataset.view });
  }
  DRAWERS[view]?.(state);
  // The keyboard would otherwise be stranded in a view that is now hidden.
  if (left?.hidden && view === "findings") byId("detail").focus({ preventScroll: true });
  if (left?.hidden && view === "matrix") byId("matrix").querySelector("[tabindex]")?.focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  // A dropdown takes letters to find its options.
  if (event.target.matches("select") && event.key !== "Escape") return;
  const inFindings = viewOf(currentState()) === "findings";
  const leave = () => (inFindings && visibleProblems.length ? focusList() : event.target.blur());
  const actions = event.target.matches("input")
    ? { Escape: leave, ...(inFindings && { Enter: leave }) }
    : {
        "/": search,
        ...(inFindings && {
          j: () => stepSelection(1),
          k: () => stepSelection(-1),
          c: () => byId("detail").querySelector("h3 + .source button")?.click(),
          Escape: leave,
        }),
      };
  if (!Object.hasOwn(actions, event.key)) return;
  // A search box would clear itself on Escape.
  event.preventDefault();
  actions[event.key]();
}

function search() {
  const box = byId(`view-${viewOf(currentState())}`).querySelector("input");
  if (!box) location.hash = address({ ...currentState(), view: "findings" });
  show();
  (box ?? byId("filter-q")).focus();
}

/** A sandboxed page, as some CI systems serve, has no storage. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const chosen = document.documentElement.dataset;
  chosen.theme = stored((storage) => storage.getItem(THEME)) ?? "";
  const isDark = () => (chosen.theme ? chosen.theme === "dark" : system.matches);
  const label = () => (byId("theme").textContent = isDark() ? "Light theme" : "Dark theme");
  byId("theme").addEventListener("click", () => {
    chosen.theme = isDark() ? "light" : "dark";
    stored((storage) => storage.setItem(THEME, chosen.theme));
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
if (currentState().finding && viewOf(currentState()) === "findings") revealFinding();
addEventListener("hashchange", show);
addEventListener("keydown", onKey);

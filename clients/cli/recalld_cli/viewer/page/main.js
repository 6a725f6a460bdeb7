// The frame around the views: navigation, theme, and whether the daemon is there.

/** @import { Health } from "recalld-protocol" */
/** @import { State, View } from "./lib/route.js" */
import { contextView } from "./context/view.js";
import { costView } from "./cost/view.js";
import { fileView } from "./file/view.js";
import { homeView } from "./home/view.js";
import { lessonsView } from "./lessons/view.js";
import { failed } from "./lib/api.js";
import { loadCatalog } from "./lib/catalog.js";
import { fill, h, update } from "./lib/dom.js";
import * as format from "./lib/format.js";
import { icon } from "./lib/icons.js";
import { onKey, showKeys } from "./lib/keys.js";
import { complain, toasts } from "./lib/overlays.js";
import { ageTimes, button, problem, prose } from "./lib/parts.js";
import { arrive, hold, settle } from "./lib/place.js";
import { watch } from "./lib/pulse.js";
import { enter, href, touches } from "./lib/route.js";
import { liveView } from "./live/view.js";
import { machinesView } from "./machines/view.js";
import { observationsView } from "./memories/observations.js";
import { memoriesView } from "./memories/view.js";
import { searchView } from "./search/view.js";
import { sessionView } from "./session/view.js";

/** @type {Map<string, (state: State) => View>} */
const VIEWS = new Map([
  ["home", homeView],
  ["file", fileView],
  ["search", searchView],
  ["session", sessionView],
  ["memories", memoriesView],
  ["observations", observationsView],
  ["live", liveView],
  ["context", contextView],
  ["lessons", lessonsView],
  ["cost", costView],
  ["machines", machinesView],
]);
const TABS = /** @type {const} */ ([
  "home",
  "search",
  "memories",
  "lessons",
  "live",
  "context",
  "cost",
  "machines",
]);

/** @type {Record<string, string>} */
const UNDER = { file: "home", session: "search", observations: "memories" };

const AGE_MS = 10_000;

const nav = h("nav");
const main = h("main", { tabindex: -1 });
const banner = h("div", "banner");
const health = h("a", { class: "health", href: href("live") });
/** @type {View | undefined} */
let view;
let wasGone = false;

async function show() {
  // A report, such as a purge's, outlasts the view that it came from.
  /** @type {HTMLDialogElement | null} */ (document.querySelector("dialog.asking"))?.close();
  arrive();
  const { view: name, state } = enter((asked) => (VIEWS.has(asked) ? asked : "home"));
  const opened = (VIEWS.get(name) ?? homeView)(state);
  view = opened;
  document.title = `${format.capital(name)} · recalld`;
  fill(nav, tabs(UNDER[name] ?? name));
  main.replaceChildren(opened.element);
  window.scrollTo(0, 0);
  const query = name === "search" && main.querySelector("input");
  (query || main).focus({ preventScroll: true });
  await attempt(opened, () => opened.load());
  if (view === opened) settle();
}

/** What can no longer be read, such as a purged session, must not stay on the page.
 * @param {View} shown @param {() => unknown} load */
async function attempt(shown, load) {
  try {
    await load();
  } catch (error) {
    if (isOutage(error)) gone(error);
    else fill(shown.element, problem(error));
  }
}

/** @param {string} open */
function tabs(open) {
  return TABS.map((name, index) => {
    const attributes = {
      href: href(name),
      "aria-current": name === open && "page",
      "data-shortcut": index + 1,
    };
    const key = h("kbd", { "aria-hidden": "true" }, index + 1);
    return h("a", attributes, icon(name), format.capital(name), key);
  });
}

/** @param {Health} status */
function answered(status) {
  const stock = `${format.counted(status.memories ?? 0, "memory", "memories")}, ${format.entries(status.entries ?? 0)}`;
  const [tone, state] = status.warnings.length
    ? ["warn", format.counted(status.warnings.length, "warning")]
    : ["good", status.backlog ? "Catching up" : "Running"];
  showHealth(tone, state, stock);
  update(banner, null, () => null);
}

/** @param {string[]} events */
async function alive(events) {
  if (wasGone || touches(events, "project", "session.described")) await loadCatalog();
  const returned = wasGone;
  wasGone = false;
  if (returned) hold();
  const shown = view;
  if (!shown) return;
  await attempt(shown, () => (returned ? shown.load() : shown.refresh?.(events)));
  if (returned && view === shown) settle();
}

/** @param {unknown} error */
function gone(error) {
  if (!isOutage(error)) return complain(error);
  const silent = error.data.kind === "silent";
  wasGone ||= !silent;
  const [title, advice] = [error.message, error.data.hint];
  showHealth("bad", silent ? "Not answering" : "Not connected", "What is shown may be old");
  update(banner, title, () =>
    h("div", { class: "notice bad", role: "alert" }, h("strong", {}, title), " ", prose(advice)),
  );
}

/** @param {unknown} error */
function isOutage(error) {
  return failed(error, "unavailable", "closed", "silent");
}

/** @param {string} tone @param {string} state @param {string} more */
function showHealth(tone, state, more) {
  update(health, [state, more], () => [
    h("span", `dot ${tone}`),
    h("strong", {}, state),
    h("small", {}, more),
  ]);
}

function switchTheme() {
  const root = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

const theme = localStorage.getItem("theme");
if (theme) document.documentElement.dataset.theme = theme;

const brand = h("div", "brand", h("img", { src: "logo.svg", alt: "" }), "recalld");
const tools = h(
  "div",
  "tools",
  button([icon("theme"), "Theme"], switchTheme, { class: "quiet", "data-shortcut": "t" }),
  button([icon("keys"), "Keys"], showKeys, { class: "quiet", "data-shortcut": "?" }),
);
document.body.append(
  h("aside", "sidebar", brand, nav, health, tools),
  h("div", "content", banner, main),
  toasts,
);
document.addEventListener("keydown", onKey);
window.addEventListener("hashchange", show);
setInterval(ageTimes, AGE_MS);
watch(answered, alive, gone);
await loadCatalog().catch(gone);
show();

/** @import { Session, StoredEntry } from "recalld-protocol" */
/** @import { State, View } from "../lib/route.js" */
/** @import { Focus } from "./turns.js" */
import { call, failed } from "../lib/api.js";
import { projectRoot, titleOf } from "../lib/catalog.js";
import { h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { complain } from "../lib/overlays.js";
import { button, empty, heading, note } from "../lib/parts.js";
import { isReturn, jot, noted } from "../lib/place.js";
import { href, remember, touches } from "../lib/route.js";
import { offerPurge } from "../memories/purge.js";
import { aboutSession } from "./about.js";
import { passageIn } from "./passage.js";
import { conversation } from "./turns.js";

const PAGE = 100;
const PRECEDING = 30;

/** @param {State} state @returns {View} */
export function sessionView(state) {
  const id = state.id ?? "";
  const [top, earlier, turns, later] = [h("div", "top"), h("div"), h("div", "turns"), h("div")];
  /** @type {Session} */
  let session;
  let hasParent = false;
  // What is on the page, and how many entries come before it.
  /** @type {StoredEntry[]} */
  let entries = [];
  let start = 0;
  /** @type {Map<string, HTMLElement>} */
  let drawn = new Map();
  let queue = Promise.resolve();

  /** Each change builds on the last. @param {() => Promise<void>} change */
  function inTurn(change) {
    const done = queue.then(change);
    queue = done.catch(() => {});
    return done;
  }

  /** @param {number} from @param {number} to */
  async function read(from, to) {
    const page = await call("viewer.read", { session: id, start: Math.max(0, from), end: to });
    session = page.session;
    // The page may reach into what is shown already.
    const after = entries.slice(Math.max(0, page.start + page.entries.length - start));
    entries = [...entries.slice(0, Math.max(0, page.start - start)), ...page.entries, ...after];
    start = entries.length > page.entries.length ? Math.min(start, page.start) : page.start;
    jot("shown", [start, start + entries.length]);
  }

  async function load() {
    const found = await call("session.read", { session: id, entry: state.entry, limit: 1 });
    const first = Math.max(0, (found.earlier ?? 0) - PRECEDING);
    const [from = 0, to = 0] = noted("shown", [first, first + PRECEDING + PAGE]);
    const isFirst = !turns.hasChildNodes();
    [entries, drawn] = [[], new Map()];
    hasParent = await isStored(found.session.parent);
    await read(from, to);
    draw();
    const wanted = turns.querySelector("[aria-current]");
    if (wanted instanceof HTMLElement && isFirst && !isReturn()) reveal(wanted, state.passage);
  }

  /** What has not changed stays in place, with its selection and its focus. */
  function draw() {
    update(top, [session, hasParent, state.raw], header);
    /** @type {Focus} */
    const focus = {
      session: id,
      entry: state.entry,
      query: state.q ?? "",
      raw: Boolean(state.raw),
      folder: session.cwd,
      root: projectRoot(session.project),
    };
    const parts = conversation(entries, focus);
    const none = () => empty("search", "Nothing is stored", "It is new, or its retention is off.");
    if (!parts.length) parts.push(["none", none]);
    drawn = new Map(parts.map(([key, build]) => [key, drawn.get(key) ?? build()]));
    arrange(turns, [...drawn.values()]);
    const left = session.entries - start - entries.length;
    update(earlier, start, () => start > 0 && more("earlier", start, showEarlier));
    update(later, left, () => left > 0 && more("later", left, showLater));
  }

  async function showEarlier() {
    // The first may lose its heading, and be drawn anew.
    const anchor = turns.children[1] ?? later;
    await read(start - PAGE, start);
    const before = anchor.getBoundingClientRect().top;
    draw();
    if (!anchor.isConnected) return;
    window.scrollBy(0, anchor.getBoundingClientRect().top - before);
    focusOn(anchor.previousElementSibling);
  }

  async function showLater() {
    const [end, count] = [start + entries.length, turns.children.length];
    await read(end, end + PAGE);
    draw();
    focusOn(turns.children[count]);
  }

  /** @param {string} which @param {number} count @param {() => Promise<void>} show */
  function more(which, count, show) {
    const attributes = { class: "more", "data-row": true, "data-key": which };
    const label = `Show ${which} (${format.entries(count)})`;
    return button(label, () => inTurn(show).catch(complain), attributes);
  }

  /** A reader who has the session's end on the page sees what is added. */
  async function keepUp() {
    const now = (await call("session.read", { session: id, limit: 1 })).session;
    if (JSON.stringify(now) === JSON.stringify(session)) return;
    const end = start + entries.length;
    // A flush or a rewind changes entries that are shown already.
    await read(Math.max(start, end - 2 * PAGE), end < session.entries ? end : end + PAGE);
    draw();
  }

  function switchForm() {
    remember(state, { raw: state.raw ? null : "1" });
    drawn = new Map();
    draw();
  }

  function header() {
    const leave = () => location.replace(href("search"));
    const purge = () => offerPurge("this session", { session: id }, leave);
    const parent = href("session", { id: session.parent });
    return [
      heading(
        titleOf(session),
        hasParent && h("a", { class: "button", href: parent }, "Parent"),
        button("As stored", switchForm, { "aria-pressed": String(Boolean(state.raw)) }),
        h("a", { class: "button", href: href("context", { session: id }) }, "Context"),
        button("Purge…", purge, { class: "danger" }),
      ),
      aboutSession(session),
      session.parent && !hasParent && note("The session that it came from is not stored here."),
    ];
  }

  return {
    element: h("div", "view session", top, earlier, turns, later),
    load: () => inTurn(load),
    refresh(events) {
      if (touches(events)) return inTurn(load);
      return touches(events, "session", "lease") && inTurn(async () => session && keepUp());
    },
  };
}

/** @param {string | null} session */
async function isStored(session) {
  try {
    return Boolean(session && (await call("session.read", { session, limit: 1 })));
  } catch (error) {
    if (failed(error, "not_found")) return false;
    throw error;
  }
}

/** Like `replaceChildren`, but those that stay are not moved.
 * @param {HTMLElement} parent @param {HTMLElement[]} children */
function arrange(parent, children) {
  const kept = new Set(/** @type {Element[]} */ (children));
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** @param {Element | null | undefined} element */
function focusOn(element) {
  if (element instanceof HTMLElement) element.focus({ preventScroll: true });
}

/** @param {HTMLElement} turn @param {string | null | undefined} print */
function reveal(turn, print) {
  focusOn(turn);
  if (turn.offsetHeight < window.innerHeight * 0.7) return turn.scrollIntoView({ block: "center" });
  const passage = print ? passageIn(turn, print) : null;
  const marks = [...turn.querySelectorAll("mark")];
  const spot = marks.find((mark) => passage?.intersectsNode(mark) ?? true) ?? passage;
  if (!spot) return turn.scrollIntoView();
  window.scrollBy(0, spot.getBoundingClientRect().top - window.innerHeight * 0.4);
}

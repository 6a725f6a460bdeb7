/** @import { Session, StoredEntry } from "recalld-protocol" */
/** @import { State, View } from "../lib/route.js" */
import { call } from "../lib/api.js";
import { titleOf } from "../lib/catalog.js";
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { complain } from "../lib/overlays.js";
import { button, empty, heading } from "../lib/parts.js";
import { href, touches } from "../lib/route.js";
import { offerPurge } from "../memories/purge.js";
import { aboutSession } from "./about.js";
import { conversation } from "./turns.js";

const PAGE = 100;
const PRECEDING = 30;

/** @param {State} state @returns {View} */
export function sessionView(state) {
  const session = state.id ?? "";
  const focus = { session, entry: state.entry, query: state.q ?? "" };
  const [top, earlier, turns, later] = [h("div", "top"), h("div"), h("div", "turns"), h("div")];
  // The entries from offset `start` up to `end` are on the page.
  let [start, end, size] = [0, 0, 0];

  async function load() {
    const found = await call("session.read", { session, entry: state.entry, limit: 1 });
    const from = Math.max(0, (found.earlier ?? 0) - PRECEDING);
    const entries = await read(from, from + PRECEDING + PAGE);
    [start, end] = [from, from + entries.length];
    fill(top, header(found.session, titleOf(found.session)));
    const none = empty("search", "Nothing is stored", "It is new, or its retention is off.");
    fill(turns, entries.length ? conversation(entries, focus) : none);
    offerMore();
    const wanted = turns.querySelector("[aria-current]");
    if (wanted instanceof HTMLElement) reveal(wanted);
  }

  /** The daemon ends a page early if it holds much text. @param {number} from @param {number} to */
  async function read(from, to) {
    /** @type {StoredEntry[]} */
    const entries = [];
    for (let offset = from; offset < to; ) {
      const page = await call("session.read", { session, offset, limit: to - offset });
      entries.push(...page.entries);
      size = page.session.entries;
      offset = page.next_offset ?? to;
    }
    return entries;
  }

  async function showEarlier() {
    const from = Math.max(0, start - PAGE);
    const entries = await read(from, start);
    const first = turns.firstElementChild;
    const place = () => first?.getBoundingClientRect().top ?? 0;
    const before = place();
    turns.prepend(...conversation(entries, focus));
    start = from;
    offerMore();
    window.scrollBy(0, place() - before);
    return first?.previousElementSibling;
  }

  async function showLater() {
    const entries = await read(end, end + PAGE);
    const added = conversation(entries, focus);
    turns.querySelector(".empty")?.remove();
    turns.append(...added);
    end += entries.length;
    offerMore();
    return added[0];
  }

  function offerMore() {
    fill(earlier, start > 0 && more(`Show earlier (${format.entries(start)})`, showEarlier));
    fill(later, end < size && more(`Show later (${format.entries(size - end)})`, showLater));
  }

  let busy = false;
  /** @param {string} label @param {() => Promise<Element | null | undefined>} show */
  function more(label, show) {
    async function click() {
      if (busy) return;
      busy = true;
      const nearest = await show().catch(complain);
      busy = false;
      if (nearest instanceof HTMLElement) nearest.focus({ preventScroll: true });
    }
    return button(label, click, { class: "more", "data-row": true });
  }

  /** @param {string[]} events */
  async function refresh(events) {
    if (touches(events)) return load();
    if (!touches(events, "session.appended")) return;
    await read(0, 1);
    offerMore();
  }

  return { element: h("div", "view", top, earlier, turns, later), load, refresh };
}

/** @param {Session} session @param {string} title */
function header(session, title) {
  const leave = () => location.replace(href("search"));
  const purge = () => offerPurge("this session", { session: session.id }, leave);
  const parent = session.parent && href("session", { id: session.parent });
  return [
    heading(
      title,
      parent && h("a", { class: "button", href: parent }, "Parent"),
      h("a", { class: "button", href: href("context", { session: session.id }) }, "Context"),
      button("Purge…", purge, { class: "danger" }),
    ),
    aboutSession(session),
  ];
}

/** @param {HTMLElement} turn */
function reveal(turn) {
  const tall = turn.offsetHeight > window.innerHeight * 0.7;
  const match = tall ? turn.querySelector("mark") : null;
  turn.focus({ preventScroll: true });
  (match ?? turn).scrollIntoView({ block: tall && !match ? "start" : "center" });
}

// The user's place at each address: the scroll, the focused row, and whatever a view notes, such as
// open folds and how much of a list is shown. Back and a reload return to it. A link starts afresh.

import { identity } from "./dom.js";
import { shelf } from "./shelf.js";

const ADDRESSES_MAX = 50;
const SAVE_MS = 200;

/** @typedef {{scroll?: number, row?: string | null, notes: Record<string, any>}} Place */

const places = shelf("places", ADDRESSES_MAX);
let address = "";
/** @type {Place} */
let here = { notes: {} };
// Until the view is back where it was, or the user acts, the window's scroll is not theirs.
let returning = false;
let loaded = false;
let timer = 0;

/** @template T @param {string} name @param {T} otherwise @returns {T} */
export const noted = (name, otherwise) => here.notes[name] ?? otherwise;

/** @param {string} name @param {unknown} value It is stored as JSON. */
export function jot(name, value) {
  here.notes[name] = value;
  saveSoon();
}

/** Whether the scroll is about to be put back, so that the view need not scroll by itself. */
export const isReturn = () => returning;

/** Call it before a view is built. */
export function arrive() {
  const followedLink = address && !history.state;
  save();
  history.replaceState("visited", "");
  address = location.hash || "#";
  here = (!followedLink && places.get(address)) || { notes: {} };
  beginReturn();
}

/** Call it before a view loads again from nothing. */
export function hold() {
  look();
  beginReturn();
}

function beginReturn() {
  returning = here.scroll !== undefined;
  loaded = false;
  // What loads late above the window was there before, so the browser must not make up for it.
  document.documentElement.style.overflowAnchor = returning ? "none" : "";
}

/** The address has changed, but the view is the same. */
export function moved() {
  address = location.hash;
  saveSoon();
}

/** Call it once the view has loaded. */
export function settle() {
  loaded = true;
  putBack();
}

function putBack() {
  if (!returning || !loaded) return;
  const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main [data-row]")]);
  rows.find((row) => identity(row) === here.row)?.focus({ preventScroll: true });
  window.scrollTo(0, here.scroll ?? 0);
  returning = window.scrollY + 1 < (here.scroll ?? 0);
}

/** Addresses hold what was searched for. */
export const forgetPlaces = () => places.drop(() => true);

function save() {
  clearTimeout(timer);
  if (address) places.set(address, here);
}

function saveSoon() {
  clearTimeout(timer);
  timer = setTimeout(save, SAVE_MS);
}

function look() {
  if (returning || address !== (location.hash || "#")) return;
  const row = document.activeElement?.closest("main [data-row]");
  here.scroll = window.scrollY;
  // The text of a row that has no key or link is stored text, which does not belong on the shelf.
  here.row = row?.matches("[data-key], [href]") ? identity(row) : null;
  saveSoon();
}

function takeOver() {
  returning = false;
  document.documentElement.style.overflowAnchor = "";
}

history.scrollRestoration = "manual";
for (const event of ["wheel", "touchstart", "pointerdown", "keydown", "input"]) {
  window.addEventListener(event, takeOver, { capture: true, passive: true });
}
for (const event of ["scroll", "click"]) window.addEventListener(event, look, { capture: true });
window.addEventListener("pagehide", save);
// What a view loads late, such as the inside of a fold, makes room for the scroll only then.
new ResizeObserver(putBack).observe(document.body);

// A control takes part by its attributes: `data-row` for the arrows, `data-shortcut` for a key.

import { h } from "./dom.js";
import { dialog } from "./overlays.js";
import { table } from "./parts.js";
import { href } from "./route.js";

const KEYS = {
  "/": "Search",
  "1–8": "Switch the view",
  "↓ ↑ j k": "Next or previous item",
  Enter: "Open the item",
  n: "New memory",
  e: "Edit the open memory or lesson",
  "r f d": "Accept the lesson as a rule or a fact, or dismiss it",
  u: "Undo, while it is offered",
  "Ctrl+Enter": "Save",
  Esc: "Leave a field, or close a dialog",
  t: "Switch the theme",
  "?": "This list",
};
/** @type {Record<string, number>} */
const STEPS = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 };

export function showKeys() {
  const rows = Object.entries(KEYS).map(([keys, does]) => [
    h(
      "span",
      "keys",
      keys.split(" ").map((key) => h("kbd", {}, key)),
    ),
    does,
  ]);
  dialog("Keyboard", [table(["Key", "Does"], rows)]);
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const { key } = event;
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (document.querySelector("dialog")) return;
  if (target.matches("input, select, textarea")) {
    if (key === "Escape") target.blur();
    else if (target.matches("[type=search]") && ["ArrowDown", "Enter"].includes(key)) step(1);
    else return;
  } else if (key === "/") focusQuery();
  else if (STEPS[key]) {
    if (!step(STEPS[key])) return;
  } else {
    const control = all("[data-shortcut]").find((each) => each.dataset.shortcut === key);
    if (!control) return;
    // A held key would settle one lesson after another.
    if (!event.repeat) control.click();
  }
  event.preventDefault();
}

function focusQuery() {
  const [field] = all("input[type=search]");
  if (field instanceof HTMLInputElement) {
    field.focus();
    field.select();
  } else location.hash = href("search");
}

/** @param {number} direction */
function step(direction) {
  const rows = all("main [data-row]");
  const at = rows.findLastIndex((row) => row.contains(document.activeElement));
  const first = rows.find((row) => row.getBoundingClientRect().top >= 0);
  const next = at < 0 ? first : (rows[at + direction] ?? (at ? null : all("[type=search]")[0]));
  next?.focus();
  return Boolean(next);
}

/** @param {string} selector */
function all(selector) {
  const found = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
  return found.filter((each) => each.checkVisibility());
}

// The small things that every view is made of.

/** @import { Attributes, Child, Children } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
import { Failure } from "./api.js";
import { fill, h } from "./dom.js";
import * as format from "./format.js";
import { highlighted } from "./highlight.js";
import { icon } from "./icons.js";
import { jot, noted } from "./place.js";

const SHOWN_CHARS = 4000;
/** The most items that the daemon lists in one answer. */
export const LISTED_MAX = 1000;

/**
 * It acts once for a double click, and not again until the promise that `act` gave has settled.
 * @param {Child | Child[]} label @param {() => unknown} act @param {Attributes} more
 */
export function button(label, act, more = {}) {
  let busy = false;
  /** @param {MouseEvent} event */
  async function click(event) {
    // By the second click, another button may stand in the place of the first.
    if (busy || event.detail > 1) return;
    busy = true;
    try {
      await act();
    } finally {
      busy = false;
    }
  }
  return h("button", { type: "button", click, ...more }, label);
}

/**
 * How many items of a list are shown, which is part of the user's place.
 * @param {string} name @param {number} first @param {() => unknown} load
 */
export function paging(name, first, load) {
  let count = noted(name, first);
  /** @param {number} wanted */
  function show(wanted) {
    count = wanted;
    jot(name, count);
    return load();
  }
  return {
    count: () => count,
    restart: () => show(first),
    more(label = "Show more", most = Infinity) {
      if (count >= most) return note("No more can be shown at once. Narrow it with the filters.");
      const attributes = { class: "more", "data-row": true, "data-key": name };
      return button(label, () => show(count * 2), attributes);
    },
  };
}

/** @param {string} text */
export const badge = (text, tone = "") => h("span", `badge ${tone}`, text);

/** @param {Children} items */
export const meta = (...items) =>
  h(
    "div",
    "meta",
    items.flat().map((item) => (typeof item === "string" ? item && h("span", {}, item) : item)),
  );

/** @param {string | null | undefined} at */
export const time = (at) =>
  at ? h("time", { class: "ago", datetime: at, title: format.dateTime(at) }, format.ago(at)) : null;

/** "Just now" goes out of date even if nothing happens. */
export function ageTimes() {
  for (const element of document.querySelectorAll("time.ago")) {
    const said = format.ago(element.getAttribute("datetime") ?? "");
    if (element.textContent !== said) element.textContent = said;
  }
}

/** A text that has to be looked up. A failure is for the view's own calls to report.
 * @param {Promise<string>} text */
export function awaited(text) {
  const element = h("span", {}, "…");
  text.then(
    (said) => fill(element, said),
    () => {},
  );
  return element;
}

/** @param {string} title @param {Children} controls */
export const heading = (title, ...controls) =>
  h("header", "heading", h("h1", {}, title), h("div", "actions", ...controls));

/** @param {string} title @param {Children} body */
export const card = (title, ...body) =>
  h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...body);

/** Our own wording, in which `this` is a command. @param {string} text */
export const prose = (text) =>
  text.split("`").map((piece, index) => (index % 2 ? h("code", {}, piece) : piece));

/** @param {string} text */
export const note = (text) => h("p", "note", prose(text));

/** @param {IconName} name @param {string} title @param {string} advice */
export const empty = (name, title, advice) =>
  h("div", "empty", icon(name), h("h2", {}, title), note(advice));

/** @param {unknown} error */
export function problem(error) {
  if (!(error instanceof Failure)) throw error;
  const said = [h("strong", {}, error.message), " ", ...prose(error.data.hint)];
  return h("div", { class: "notice bad", role: "alert" }, said);
}

/** @param {number} part @param {number} whole @param {string} label */
export function meter(part, whole, label, tone = "") {
  const range = { "aria-valuenow": part, "aria-valuemax": whole, "aria-label": label };
  const filled = h("span", { style: `width: ${format.percent(part, whole)}` });
  return h("div", { class: `meter ${tone}`, role: "meter", ...range }, filled);
}

/** A heading that starts with # is over numbers. @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  const align = headings.map((name) => (name.startsWith("#") ? "figure" : ""));
  const head = headings.map((name, column) => h("th", align[column], name.replace("#", "")));
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell, column) => h("td", align[column], cell)),
    ),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/** Those without a value are left out. @param {Record<string, Child | Child[]>} facts */
export function details(facts) {
  const known = Object.entries(facts).filter(([, value]) => value);
  return h(
    "dl",
    {},
    known.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/** Stored text. A long one shows its start until asked; with a `key`, it then stays whole.
 * @param {string} text */
export function stored(text, { query = "", whole = false, code = false, key = "" } = {}) {
  const element = h("div", code ? "stored code" : "stored");
  const expand = () => fill(element, highlighted(text, query));
  if (whole || text.length <= SHOWN_CHARS || noted(`whole ${key}`, false)) expand();
  else {
    const ask = () => {
      if (key) jot(`whole ${key}`, true);
      expand();
    };
    const label = `Show all ${format.counted(text.length, "character")}`;
    const rest = button(label, ask, { class: "link" });
    fill(element, highlighted(format.opening(text, SHOWN_CHARS), query), "\n", rest);
  }
  return element;
}

/**
 * Its body is built when it is first opened. With a `key` that is unique in the view, it stays as
 * the user left it when it is drawn again.
 * @param {Child[]} summary @param {() => Child | Child[]} body
 */
export function fold(summary, body, { open = false, kind = "", key = "" } = {}) {
  const shown = key ? noted(`fold ${key}`, open) : open;
  const inside = h("div", "inside", shown && body());
  function toggle() {
    if (key) jot(`fold ${key}`, element.open);
    if (!inside.hasChildNodes()) fill(inside, body());
  }
  const label = h("summary", { "data-row": true, "data-key": key || null }, summary);
  const element = h("details", { class: `fold ${kind}`, open: shown, toggle }, label, inside);
  return element;
}

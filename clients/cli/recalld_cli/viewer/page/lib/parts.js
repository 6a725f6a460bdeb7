// The small things that every view is made of.

/** @import { Attributes, Child, Children } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
import { Failure } from "./api.js";
import { fill, h } from "./dom.js";
import * as format from "./format.js";
import { highlighted } from "./highlight.js";
import { icon } from "./icons.js";

const SHOWN_CHARS = 4000;

/** @param {Child | Child[]} label @param {() => unknown} click @param {Attributes} more */
export const button = (label, click, more = {}) =>
  h("button", { type: "button", click, ...more }, label);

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
  at ? h("time", { datetime: at, title: format.dateTime(at) }, format.ago(at)) : null;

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

/** Stored text. A long one shows its start until asked. @param {string} text */
export function stored(text, { query = "", whole = false, code = false } = {}) {
  const element = h("div", code ? "stored code" : "stored");
  const expand = () => fill(element, highlighted(text, query));
  if (whole || text.length <= SHOWN_CHARS) expand();
  else {
    const rest = button(`Show all ${format.counted(text.length, "character")}`, expand, {
      class: "link",
    });
    fill(element, highlighted(format.opening(text, SHOWN_CHARS), query), "\n", rest);
  }
  return element;
}

/** Its body is built when it is first opened. @param {Child[]} summary @param {() => Child | Child[]} body */
export function fold(summary, body, { open = false, kind = "" } = {}) {
  const inside = h("div", "inside", open && body());
  const toggle = () => inside.hasChildNodes() || fill(inside, body());
  const label = h("summary", { "data-row": true }, summary);
  return h("details", { class: `fold ${kind}`, open, toggle }, label, inside);
}

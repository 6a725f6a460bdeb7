// A tool call with its result. An edit is a diff.

/** @import { ToolCall, ToolResult } from "recalld-protocol" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Focus } from "./turns.js" */
import { fileLink, pathIn } from "../file/paths.js";
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { highlighted } from "../lib/highlight.js";
import { badge, button, fold, stored } from "../lib/parts.js";
import { jot, noted } from "../lib/place.js";

const GIST_CHARS = 140;
const DIFF_LINES = 24;
const NESTING_MAX = 6;
// The argument that says best what a call does.
const TELLING = /^(command|cmd|pattern|query|url|subject|question|(file_?)?path)$/i;
/** @type {Record<string, string>} */
const SIGNS = { "+": "added", "-": "removed", "@": "gap" };

/** @typedef {{path: string, lines: string[]}} Diff */
/** @typedef {ToolCall & {diffs?: Diff[]}} Call */

/** `key` names it in the view. It is shown `whole` if it was asked for.
 * @typedef {Focus & {key: string, whole: boolean}} How */

/** @param {string} text */
export const gist = (text) => h("span", "gist", format.opening(text.trim(), GIST_CHARS));

/** @param {Call | undefined} call @param {ToolResult | undefined} result @param {How} how */
export function tool(call, result, how) {
  const diffs = (!how.raw && call?.diffs) || [];
  const given = call?.arguments ?? {};
  const paths = diffs.map((each) => each.path);
  const label = [
    h("strong", {}, call?.name ?? result?.name ?? "Result"),
    gist(shortened(paths.join(", ") || telling(given) || (call ? "" : (result?.text ?? "")), how)),
    diffs.length > 0 && tally(diffs),
    result?.is_error && badge("failed", "bad"),
  ];
  const outcome = () =>
    result && (!diffs.length || result.is_error || how.whole)
      ? [h("h3", {}, "result"), value(result.text, within(how, "result"))]
      : [];
  const body = () => [
    ...diffs.map((each, index) => diff(each, within(how, index))),
    ...(diffs.length ? switchedOn(given) : fields(given, how)),
    ...outcome(),
  ];
  const open = how.whole || (diffs.length > 0 && !result?.is_error);
  return fold(label, body, { open, kind: diffs.length ? "call edit" : "call", key: how.key });
}

/** @param {How} how @param {string | number} part */
const within = (how, part) => ({ ...how, key: `${how.key} ${part}` });

/** @param {unknown} given @returns {string} */
function telling(given) {
  if (typeof given === "string") return given;
  if (Array.isArray(given)) return given.map(telling).join(" ");
  const all = Object.entries(given ?? {});
  const texts = all.filter(([, each]) => typeof each === "string");
  const [, best] = all.find(([name]) => TELLING.test(name)) ?? texts[0] ?? all[0] ?? [];
  return best === undefined ? "" : telling(best);
}

/** @param {string} text @param {Focus} focus */
const shortened = (text, { folder }) => (folder ? text.replaceAll(`${folder}/`, "") : text);

/** Such as `replace_all`, which a diff does not show. @param {unknown} given */
const switchedOn = (given) =>
  Object.entries(typeof given === "object" ? (given ?? {}) : {})
    .filter(([, each]) => each === true)
    .map(([name]) => h("h3", {}, name));

/** @param {unknown} given @param {How} how @returns {Child[]} */
function fields(given, how, depth = 0) {
  const named = Array.isArray(given)
    ? given.map((each, index) => [index + 1, each])
    : Object.entries(typeof given === "object" ? (given ?? {}) : { input: given });
  return named.flatMap(([name, each]) => [
    h("h3", {}, name),
    value(each, within(how, name), depth),
  ]);
}

/** @param {unknown} given @param {How} how @returns {HTMLElement} */
function value(given, how, depth = 0) {
  if (given && typeof given === "object" && Object.keys(given).length && depth < NESTING_MAX) {
    return h("div", "nested", fields(given, how, depth + 1));
  }
  const text = typeof given === "string" ? given : JSON.stringify(given, null, 2);
  const shown = stored(text, { ...how, code: true });
  const path = pathIn(text);
  return path ? fileLink(shortened(path, how), how.root, shown) : shown;
}

/** @param {Diff[]} diffs */
function tally(diffs) {
  const lines = diffs.flatMap((each) => each.lines);
  /** @param {string} sign */
  const count = (sign) => lines.filter((line) => line.startsWith(sign)).length;
  return h("span", "tally", h("ins", {}, `+${count("+")}`), h("del", {}, `−${count("-")}`));
}

/** @param {Diff} diff @param {How} how */
function diff({ path, lines }, how) {
  /** @param {string} line */
  const row = (line) =>
    h("div", SIGNS[line.charAt(0)] ?? "same", highlighted(line.slice(1), how.query));
  const rows = h("div", "lines");
  const expand = () => fill(rows, lines.map(row));
  const ask = () => {
    jot(`whole ${how.key}`, true);
    expand();
  };
  if (noted(`whole ${how.key}`, how.whole) || lines.length <= DIFF_LINES * 1.25) expand();
  else {
    const rest = button(`Show all ${format.counted(lines.length, "line")}`, ask, {
      class: "link",
    });
    fill(rows, lines.slice(0, DIFF_LINES).map(row), rest);
  }
  return h("div", "diff", fileLink(shortened(path, how), how.root), rows);
}

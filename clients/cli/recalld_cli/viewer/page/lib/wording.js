// The daemon words its refusals for programs, with parameters and ids. These are for the page.

import * as format from "./format.js";

const QUOTED_CHARS = 80;
const UNKNOWN = /(?:There is|has) no (memory|session|entry|observation|lesson|episode|manifest)\b/;
/** What the page calls a parameter or a thing. @type {Record<string, string>} */
const NAMES = {
  content: "text",
  query: "search",
  cwd: "project's folder",
  classification: "privacy",
  entry: "turn",
  manifest: "plan",
};
/** @type {Record<string, [string, string]>} */
const BY_KIND = {
  unavailable: [
    "The daemon is not running.",
    "Run `recall start`, and this page carries on by itself.",
  ],
  stopping: ["The daemon is stopping.", "Try again once it is back."],
  unknown_method: [
    "The daemon is of another version than this page.",
    "Run `recall stop`, then `recall ui` again.",
  ],
};

/**
 * @param {string} message @param {{kind: string, hint: string, current?: any}} data
 * @returns {[message: string, hint: string]}
 */
export function plainly(message, { kind, hint, current }) {
  const [, fault, parameter, item] = message.match(/(.*) - at `\$\.(\w+)(\[\d+\])?/) ?? [];
  if (fault && parameter) return [outOfBounds(fault, parameter, Boolean(item)), "Correct it."];
  if (kind === "conflict" && current?.content) return conflict(message, current);
  const thing = kind === "not_found" && message.match(UNKNOWN)?.[1];
  if (thing) {
    const why = "It may have been purged, or never recorded.";
    return [`This ${NAMES[thing] ?? thing} is not stored here.`, why];
  }
  // The daemon that says this is running, though the kind is the same.
  if (message.startsWith("The exchange has not")) return [message, "It goes on by itself."];
  return BY_KIND[kind] ?? [message.replace("The content", "The text"), hint];
}

/** @param {string} fault @param {string} parameter @param {boolean} ofItem */
function outOfBounds(fault, parameter, ofItem) {
  const name = NAMES[parameter] ?? parameter.replaceAll("_", " ");
  const subject = ofItem ? `A ${name.replace(/s$/, "")}` : `The ${name}`;
  const [, type, sign, digits] = fault.match(/Expected `(\w+)`.* ([<>])= (\d+)/) ?? [];
  if (!type) return `${subject} is not valid.`;
  const bound = `${sign === "<" ? "at most" : "at least"} ${format.number(Number(digits))}`;
  if (type === "array") return `There can be ${bound} ${name}.`;
  if (type === "str")
    return `${subject} ${sign === "<" ? "can" : "must"} have ${bound} characters.`;
  return `${subject} must be ${bound}.`;
}

/**
 * @param {string} message @param {import("recalld-protocol").Memory} current
 * @returns {[string, string]}
 */
function conflict(message, { content, key, status = "active" }) {
  const says = `“${format.opening(content, QUOTED_CHARS)}”`;
  if (message.startsWith("The key")) {
    return [`Another memory has the key ${key}: ${says}`, "Supersede or delete that one first."];
  }
  if (message.includes("already says")) {
    return ["Another memory already says this.", "Keep that one, or change the text."];
  }
  const now = status === "active" ? `It says ${says}` : `It is ${status}.`;
  const what = message.startsWith("The lesson") ? "lesson was accepted" : "memory has changed";
  return [`This ${what} meanwhile, so nothing was done.`, now];
}

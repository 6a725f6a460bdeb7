import { h } from "./dom.js";

const COMMON = new Set(
  `a an and are as at be by did do does for from how i in is it of on or that the this to was we
  were what when where which who why with you`.split(/\s+/),
);
const ENDINGS = "ing|ed|es|s|e";
const ENDING = new RegExp(`(?<=\\p{L}{3})(?:${ENDINGS})$`, "u");
const MARKS_MAX = 500;

/**
 * The text with the query, and roughly the forms of its words, marked.
 * @param {string} text
 * @param {string} query
 */
export function highlighted(text, query) {
  const pattern = patternOf(query.trim().toLowerCase());
  if (!pattern) return [text];
  return text
    .split(pattern)
    .map((piece, index) => (index % 2 && index < 2 * MARKS_MAX ? h("mark", {}, piece) : piece))
    .reduce(joined, []);
}

/** Whether the text has this word whole, in roughly any form. @param {string} text @param {string} word */
export function hasWord(text, word) {
  const stem = word.toLowerCase().replace(ENDING, "");
  return new RegExp(`(?<!\\p{L})${stem}(?:${ENDINGS})?(?!\\p{L})`, "iu").test(text);
}

/** @param {string} query */
function patternOf(query) {
  if (!query) return null;
  const words = (query.match(/[\p{L}\p{N}]+/gu) ?? []).filter((word) => !COMMON.has(word));
  const forms = words.map((word) => {
    if (/^\w{1,2}$/.test(word)) return `\\b${word}\\b`;
    const stem = word.replace(ENDING, "");
    return `${stem}(?:${ENDINGS})${word.endsWith("e") ? "" : "?"}|${word}`;
  });
  const exact = query.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const choices = query === words[0] && query.length > 2 ? forms : [exact, ...forms];
  return new RegExp(`(${choices.join("|")})`, "iu");
}

/** @param {(string | Node)[]} pieces @param {string | Node} piece */
function joined(pieces, piece) {
  const last = pieces.at(-1);
  if (typeof last === "string" && typeof piece === "string") pieces[pieces.length - 1] += piece;
  else pieces.push(piece);
  return pieces;
}

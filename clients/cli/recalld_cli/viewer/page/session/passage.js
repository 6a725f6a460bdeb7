// Finding a hit's passage in a long turn. Its link carries checksums of a few runs of words and
// not the words, which the browser's history would keep after a purge.

// Markdown's marks and a list's numbers are no words. In some scripts a character is one.
const WORD = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[\p{L}\p{N}]*\p{L}[\p{L}\p{N}]*|\d{2,}/gu;
const RUN_WORDS = 4;
const RUNS = 8;
const PASSAGE_WORDS = 400;

/** @param {string} text */
export function fingerprint(text) {
  const words = text.match(WORD) ?? [];
  const count = Math.max(0, words.length - RUN_WORDS + 1);
  const starts = Array.from({ length: Math.min(RUNS, count) }, (_, run) =>
    Math.round((run * (count - 1)) / (Math.min(RUNS, count) - 1 || 1)),
  );
  return starts.map((start) => checksum(words.slice(start, start + RUN_WORDS))).join("-");
}

/** The shortest stretch that has the most of these runs. @param {Element} turn @param {string} print */
export function passageIn(turn, print) {
  const wanted = new Set(print.split("-"));
  const words = wordsOf(turn);
  const found = words
    .map((_, at) => ({
      at,
      sum: checksum(words.slice(at, at + RUN_WORDS).map(({ word }) => word)),
    }))
    .filter(({ sum }) => wanted.has(sum));
  let best = { runs: 0, first: 0, last: 0 };
  for (const [index, { at: first }] of found.entries()) {
    const near = found
      .slice(index, index + PASSAGE_WORDS)
      .filter(({ at }) => at < first + PASSAGE_WORDS);
    const earliest = new Map(near.toReversed().map(({ sum, at }) => [sum, at]));
    const [runs, last] = [earliest.size, Math.max(...earliest.values())];
    const tighter = runs === best.runs && last - first < best.last - best.first;
    if (runs > best.runs || tighter) best = { runs, first, last };
  }
  const [from, to] = [words[best.first], words[best.last + RUN_WORDS - 1] ?? words.at(-1)];
  if (!best.runs || !from || !to) return null;
  const range = new Range();
  range.setStart(...from.start);
  range.setEnd(...to.end);
  return range;
}

/** A word may be split by a mark, but not across lines, cells or paragraphs. @param {Element} turn */
function wordsOf(turn) {
  /** @type {{node: Node, offset: number}[]} */
  const pieces = [];
  let text = "";
  const walker = document.createTreeWalker(turn);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    if (node instanceof Text && !node.parentElement?.closest("summary")) {
      pieces.push({ node, offset: text.length });
      text += node.data;
    } else if (node instanceof Element && !node.matches("mark, span")) text += " ";
  }
  let at = 0;
  /** Called with rising offsets. @param {number} offset @returns {[Node, number]} */
  function place(offset) {
    while ((pieces[at + 1]?.offset ?? Infinity) <= offset) at += 1;
    const { node = turn, offset: start = 0 } = pieces[at] ?? {};
    return [node, offset - start];
  }
  return [...text.matchAll(WORD)].map(({ 0: word, index }) => ({
    word,
    start: place(index),
    end: place(index + word.length - 1),
  }));
}

/** Three characters: enough to find a place, and too few to tell the words. @param {string[]} words */
function checksum(words) {
  let sum = 0;
  for (const letter of words.join(" ")) sum = (sum * 131 + (letter.codePointAt(0) ?? 0)) % 46_649;
  return sum.toString(36);
}

// Wherever a path is shown, it leads to the file's story.

/** @import { Child } from "../lib/dom.js" */
import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";

// Without a folder, only the ending tells a file from `request.body`.
const ENDINGS =
  `c cc cpp cs css ex go h html java js json jsonl jsx kt lock lua md mjs mod php proto py
  rb rs scss sh sql svelte swift tf toml ts tsx txt vue xml yaml yml zig`.split(/\s+/);
const PATH =
  /^((?:(?:[\p{L}\d_@~.+[\]-]*|\([\p{L}\d_.-]+\))\/)*)([\p{L}\d_@.+[\]-]*\.([a-z]\w*))(?:(?::|#L)\d[\dL:-]*)?$/u;
const PATH_CHARS_MAX = 400;

/** The file that this text names, without any line number. @param {string} text */
export function pathIn(text) {
  const [, folder, name, ending = ""] = (text.length <= PATH_CHARS_MAX && PATH.exec(text)) || [];
  return name && (folder || ENDINGS.includes(ending)) ? `${folder}${name}` : null;
}

/** @param {string} path @param {string | null | undefined} project @param {Child | Child[]} label */
export function fileLink(path, project, label = path) {
  const link = { class: "file", href: href("file", { q: path, project }) };
  return h("a", { ...link, title: `The story of ${path}` }, label);
}

/** @param {string} path */
export const nameOf = (path) => path.slice(path.lastIndexOf("/") + 1);

/** A stored sentence, in which `this` is code. Inside a link it must not be `linked`.
 * @param {string} text @param {string | null} [project] */
export function sentence(text, project, linked = true) {
  return text.split(/`([^`]+)`/).map((piece, index) => {
    if (index % 2 === 0) return piece;
    const [code, path] = [h("code", {}, piece), linked && pathIn(piece)];
    return path ? fileLink(path, project, code) : code;
  });
}

/** For a query that is a path. @param {string} query @param {string | null | undefined} project */
export function storyOffer(query, project) {
  const path = pathIn(query.trim());
  return path && h("p", "notice", fileLink(path, project, `See the episodes that changed ${path}`));
}

// The tree that the viewer's server makes of Markdown, as elements.

/** @import { Child } from "../lib/dom.js" */
/** @import { Focus } from "./turns.js" */
import { fileLink, pathIn } from "../file/paths.js";
import { h } from "../lib/dom.js";
import { highlighted } from "../lib/highlight.js";

/** @typedef {string | [tag: keyof HTMLElementTagNameMap, children: Markup[], detail: string]} Markup */

/** @param {Markup[]} nodes @param {Focus} focus */
export const rendered = (nodes, focus) => h("div", "stored markup", built(nodes, focus, false));

/** @param {Markup[]} nodes @param {Focus} focus @param {boolean} linked @returns {Child[]} */
function built(nodes, focus, linked) {
  return nodes.flatMap((node) => {
    if (typeof node === "string") return highlighted(node, focus.query);
    const [tag, children, detail] = node;
    const inside = built(children, focus, linked || tag === "a");
    if (tag === "a") return link(detail, inside, focus);
    if (tag === "table") return h("div", "scrolls", h(tag, {}, inside));
    const element = h(tag, tag === "ol" ? { start: detail || null } : detail, inside);
    const path = tag === "code" && !linked && pathIn(String(children[0]));
    return path ? fileLink(path, focus.root, element) : element;
  });
}

/** An image is a link too, so that nothing is fetched.
 * @param {string} target @param {Child[]} label @param {Focus} focus @returns {Child} */
function link(target, label, focus) {
  if (/^https?:\/\//i.test(target)) {
    return h("a", { href: target, title: target, target: "_blank", rel: "noreferrer" }, label);
  }
  const path = pathIn(target);
  return path ? fileLink(path, focus.root, label) : h("span", { title: target }, label);
}

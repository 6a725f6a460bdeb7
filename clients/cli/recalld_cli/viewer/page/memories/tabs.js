import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";

const TABS = { memories: "Saved", observations: "Observations" };

/** @param {keyof typeof TABS} open */
export function memoryTabs(open) {
  const links = Object.entries(TABS).map(([view, label]) =>
    h("a", { href: href(view), "aria-current": view === open && "page" }, label),
  );
  return h("div", "tabs", links);
}

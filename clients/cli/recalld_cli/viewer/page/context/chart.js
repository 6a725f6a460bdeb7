// Each plan as a column of its categories, under the limits that it had.

/** @import { Manifest } from "recalld-protocol" */
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { button } from "../lib/parts.js";

// From the bottom of a column up.
export const CATEGORIES = {
  overhead: "System prompt and tools",
  pins: "Rules and pins",
  summaries: "Summaries",
  recent: "Recent turns",
  history: "Recalled history",
  memory: "Recalled memory",
  code: "Code",
  request: "Request",
};
const LIMITS = /** @type {const} */ (["target", "soft", "hard"]);
const HEADROOM = 1.06;

/** @param {string} category */
export const swatch = (category) => h("span", `swatch of-${category}`);

/** @param {Manifest[]} plans @param {Manifest} chosen @param {(id: string) => void} choose */
export function chart(plans, chosen, choose) {
  const top = HEADROOM * Math.max(...plans.flatMap((plan) => [plan.tokens, plan.limits.hard]));
  /** @param {number} tokens */
  const at = (tokens) => `bottom: ${format.percent(tokens, top)}`;

  const columns = plans.map((plan, index) => {
    const parts = Object.keys(CATEGORIES).map((name) => {
      const style = `height: ${format.percent(plan.categories[name] ?? 0, top)}`;
      return h("span", { class: `of-${name}`, style });
    });
    const lines = LIMITS.map((name) =>
      h("i", { class: `limit ${name}`, style: at(plan.limits[name]) }),
    );
    const label = `Plan ${index + 1}: ${format.counted(plan.tokens, "token")}`;
    return button([...parts, ...lines], () => choose(plan.id), {
      class: "column",
      title: `${label}, ${format.dateTime(plan.at)}`,
      "aria-label": label,
      "aria-pressed": String(plan.id === chosen.id),
      tabindex: plan.id === chosen.id ? 0 : -1,
      "data-row": true,
      "data-key": plan.id,
    });
  });
  const { limits } = plans.at(-1) ?? chosen;
  const axis = LIMITS.map((name) =>
    h(
      "span",
      { class: name, style: at(limits[name]) },
      `${format.capital(name)} ${format.number(limits[name])}`,
    ),
  );
  const legend = Object.entries(CATEGORIES)
    .filter(([name]) => plans.some((plan) => plan.categories[name]))
    .map(([name, label]) => h("span", {}, swatch(name), label));
  return [
    h("div", "chart", h("div", "plot", columns), h("div", "axis", axis)),
    h("div", "legend", legend),
  ];
}

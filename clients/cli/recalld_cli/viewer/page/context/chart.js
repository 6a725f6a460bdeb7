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
// So that columns stay readable, the scale ignores a limit this many times the largest plan, and a
// plan this many times the usual limit.
const FAR_ABOVE = 4;

/** @param {string} category */
export const swatch = (category) => h("span", `swatch of-${category}`);

/** @param {Manifest[]} plans @param {Manifest} chosen @param {(id: string) => void} choose */
export function chart(plans, chosen, choose) {
  const usual = plans.map((plan) => plan.limits.hard).sort((one, other) => one - other);
  const ceiling = FAR_ABOVE * (usual[(usual.length - 1) >> 1] ?? 0);
  const sizes = plans.map((plan) => plan.tokens);
  const largest = Math.max(chosen.tokens, ...sizes.filter((size) => size <= ceiling));
  /** @param {Manifest} plan */
  const drawn = (plan) => LIMITS.filter((name) => plan.limits[name] <= FAR_ABOVE * largest);
  const lines = plans.flatMap((plan) => drawn(plan).map((name) => plan.limits[name]));
  const top = HEADROOM * Math.max(largest, ...lines);
  /** @param {number} tokens */
  const at = (tokens) => `bottom: ${format.percent(tokens, top)}`;

  const columns = plans.map((plan, index) => {
    const parts = Object.keys(CATEGORIES).map((name) => {
      const style = `height: ${format.percent(plan.categories[name] ?? 0, top)}`;
      return h("span", { class: `of-${name}`, style });
    });
    const limits = drawn(plan).map((name) =>
      h("i", { class: `limit ${name}`, style: at(plan.limits[name]) }),
    );
    const label = `Plan ${index + 1}: ${format.counted(plan.tokens, "token")}`;
    return button([...parts, ...limits], () => choose(plan.id), {
      class: "column",
      title: `${label}, ${format.dateTime(plan.at)}`,
      "aria-label": label,
      "aria-pressed": String(plan.id === chosen.id),
      tabindex: plan.id === chosen.id ? 0 : -1,
      "data-row": true,
      "data-key": plan.id,
    });
  });
  const named = LIMITS.map((name) => {
    const where = drawn(chosen).includes(name) ? "" : ", above the chart";
    return h(
      "span",
      name,
      `${format.capital(name)} limit ${format.number(chosen.limits[name])}${where}`,
    );
  });
  const legend = Object.entries(CATEGORIES)
    .filter(([name]) => plans.some((plan) => plan.categories[name]))
    .map(([name, label]) => h("span", {}, swatch(name), label));
  return [h("div", "plot", columns), h("div", "legend", named), h("div", "legend", legend)];
}

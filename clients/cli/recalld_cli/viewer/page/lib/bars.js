// A bar for each day, stacked by series.

import { h } from "./dom.js";
import * as format from "./format.js";
import { button } from "./parts.js";

const DAY_MS = 24 * 60 * 60 * 1000;
const LABELS = 5;
const SHORT_DATE = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** Days are written as in a date field. `amounts` has those on which there was something.
 * @typedef {{name: string, colour: number, amounts: Map<string, number>}} Series */

/** @param {string} day @param {number} later */
export const dayAfter = (day, later) =>
  new Date(Date.parse(day) + later * DAY_MS).toISOString().slice(0, 10);

/** @param {string} day */
export const shortDay = (day) => SHORT_DATE.format(new Date(`${day}T00:00`));

/** @param {Iterable<number>} amounts */
export const sum = (amounts) => [...amounts].reduce((total, each) => total + each, 0);

/** @param {Series} series */
export const swatch = ({ colour }) => h("span", `swatch series-${colour}`);

/**
 * @param {Series[]} series @param {string} first @param {string} last
 * @param {{unit: string, chosen?: string | null, choose(day: string): unknown}} how
 */
export function bars(series, first, last, { unit, chosen, choose }) {
  const length = (Date.parse(last) - Date.parse(first)) / DAY_MS + 1;
  const days = Array.from({ length }, (_, later) => dayAfter(first, later));
  /** @param {string} day */
  const total = (day) => sum(series.map((each) => each.amounts.get(day) ?? 0));
  const most = Math.max(...days.map(total));

  /** @param {string} day */
  function bar(day) {
    const label = `${shortDay(day)}: ${format.counted(total(day), unit)}`;
    const parts = series
      .filter((each) => each.amounts.get(day))
      .map(({ colour, amounts }) => {
        const style = `height: ${format.percent(amounts.get(day) ?? 0, most)}`;
        return h("span", { class: `series-${colour}`, style });
      });
    const state = { "aria-pressed": String(day === chosen), disabled: !parts.length };
    const names = { title: label, "aria-label": label, "data-key": day };
    return button(parts, () => choose(day), { ...state, ...names });
  }

  const ticks = Array.from({ length: LABELS }, (_, tick) => {
    const index = Math.round((tick * (length - 1)) / (LABELS - 1));
    const style = `left: ${format.percent(index + 0.5, length)}`;
    return h("span", { style }, shortDay(dayAfter(first, index)));
  });
  return h(
    "div",
    "bars",
    h("div", "peak", format.counted(most, unit)),
    h("div", "stacks", days.map(bar)),
    h("div", "ticks", ticks),
  );
}

// Fields that keep their value in the address.

/** @import { State } from "./route.js" */
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { remember } from "./route.js";

const TYPING_MS = 120;
const QUERY_CHARS_MAX = 2000;

/** @typedef {[value: string, label: string][]} Options */

/** A value that is not among the options is added, so that no filter is hidden.
 * @param {Options} options @param {string} value @param {import("./dom.js").Attributes} attributes */
export function select(options, value, attributes) {
  const all = options.some(([each]) => each === value) ? options : [...options, [value, value]];
  return h(
    "select",
    attributes,
    all.map(([each, label]) => h("option", { value: each, selected: each === value }, label)),
  );
}

/** @param {State} state @param {() => void} changed */
export function controls(state, changed) {
  let timer = 0;
  /** @param {string} name */
  const setter = (name) => (/** @type {{target: HTMLInputElement}} */ event) => {
    remember(state, { [name]: event.target.value });
    clearTimeout(timer);
    timer = setTimeout(changed, event.target.type === "search" ? TYPING_MS : 0);
  };
  return {
    /** @param {string} label */
    query(label) {
      const input = h("input", {
        type: "search",
        value: state.q,
        placeholder: label,
        "aria-label": label,
        maxlength: QUERY_CHARS_MAX,
        spellcheck: "false",
        input: setter("q"),
      });
      return h("label", "query", icon("search"), input, h("kbd", {}, "/"));
    },
    /** @param {string} name @param {string} label @param {Options} options */
    choice: (name, label, options) =>
      select(options, state[name] ?? "", { "aria-label": label, change: setter(name) }),
    /** @param {string} name @param {string} label */
    day(name, label) {
      const field = { type: "date", value: state[name], max: "9998-12-31", change: setter(name) };
      return h("label", "day", label, h("input", field));
    },
  };
}

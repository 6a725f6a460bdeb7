// Elements are only ever built from nodes and strings, so stored text cannot become markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {(Child | Child[])[]} Children */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Attributes */

/**
 * A string in place of `attributes` is the class. A function is a listener for that event.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes | string} attributes
 * @param {Children} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function") element.addEventListener(name, value);
    // The content security policy forbids the attribute, but not the property.
    else if (name === "style") element.style.cssText = String(value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * Replace the children, and give the focus to the successor of the control that had it.
 * @param {HTMLElement} parent
 * @param {Children} children
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const name = focused && focused !== parent && parent.contains(focused) && identity(focused);
  parent.replaceChildren(...nodes(children));
  if (!name) return;
  const controls = /** @type {HTMLElement[]} */ ([...parent.querySelectorAll("a, button")]);
  controls.find((each) => identity(each) === name)?.focus({ preventScroll: true });
}

/** @type {WeakMap<HTMLElement, string>} */
const shown = new WeakMap();

/**
 * Like `fill`, but what is open, scrolled or selected stays so while the data is the same.
 * @param {HTMLElement} parent
 * @param {unknown} data
 * @param {() => Child | Child[]} render
 */
export function update(parent, data, render) {
  const key = JSON.stringify(data);
  if (shown.get(parent) !== key) fill(parent, render());
  shown.set(parent, key);
}

/** What tells a control from the others, also once it is drawn again. @param {Element} control */
export function identity(control) {
  return control.getAttribute("data-key") ?? control.getAttribute("href") ?? control.textContent;
}

/** @param {Children} children */
function nodes(children) {
  return children
    .flat()
    .filter((child) => child !== false && child != null)
    .map((child) => (child instanceof Node ? child : String(child)));
}

// A view's whole state is in the address, so that reload, back and bookmarks work.

import { moved } from "./place.js";

/** @typedef {Record<string, string | null | undefined>} State */

/**
 * `refresh` is given the kinds of events that were committed; none, if only time has passed.
 * @typedef {{element: HTMLElement, load(): Promise<unknown>, refresh?(events: string[]): unknown}} View
 */

/** @param {string} view @param {State} state */
export function href(view, state = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(state)) if (value) query.set(name, value);
  return `#/${view}${query.size ? `?${query}` : ""}`;
}

/** @type {{view: string, state: State} | undefined} */
let opened;

/** Read the address, in order to show its view.
 * @param {(asked: string) => string} known Gives the view to show for the one that it names. */
export function enter(known) {
  const [view = "", ...query] = location.hash.slice(2).split("?");
  /** @type {State} */
  const state = Object.fromEntries(new URLSearchParams(query.join("?")));
  opened = { view: known(view), state };
  return opened;
}

/**
 * Change the state without a step in the history.
 * @param {State} state
 * @param {State} changes
 */
export function remember(state, changes) {
  Object.assign(state, changes);
  // An answer can arrive after the user has gone to another view.
  if (state !== opened?.state) return;
  history.replaceState(history.state, "", href(opened.view, state));
  moved();
}

/** @param {string[]} events @param {string[]} topics */
export function touches(events, ...topics) {
  return events.some((event) => [...topics, "purge"].some((topic) => event.startsWith(topic)));
}

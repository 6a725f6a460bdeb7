// The daemon's methods, and those that the viewer's server answers itself. It has only types.

/** @import * as daemon from "recalld-protocol" */

/** @typedef {{path: string, settings: daemon.Setting[]}} Switches */
/** @typedef {{session: daemon.Session, start: number, entries: daemon.StoredEntry[]}} Page */
/**
 * @typedef {daemon.Methods & {
 *   "viewer.read": {params: {session: string, start: number, end: number}, result: Page},
 *   "viewer.switches": {params: {}, result: Switches},
 *   "viewer.switch": {params: {key: string, on: boolean}, result: Switches},
 * }} Methods
 */

export {};

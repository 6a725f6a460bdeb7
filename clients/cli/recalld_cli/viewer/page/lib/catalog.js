// What things are called: projects, harnesses and sessions.

/** @import { KnownProject, Session } from "recalld-protocol" */
/** @import { Options } from "./controls.js" */
import { call } from "./api.js";
import { dateTime } from "./format.js";

/** @type {KnownProject[]} */
let projects = [];
/** @type {string[]} */
let harnesses = [];

export async function loadCatalog() {
  const [known, capture] = await Promise.all([
    call("project.list", {}),
    call("capture.status", {}),
  ]);
  projects = known.projects;
  harnesses = capture.harnesses.map((each) => each.harness);
}

/** @param {string | null | undefined} id */
export function projectName(id) {
  const known = projects.find((each) => each.id === id)?.name;
  return known ?? (id && (id.match(/^name:(.*)/s)?.[1] ?? "Another project"));
}

/** A folder that stands for the project in a call. @param {string | null | undefined} id */
export function projectRoot(id) {
  const named = (/** @type {KnownProject} */ each) => id === `name:${each.name}`;
  return (projects.find((each) => each.id === id) ?? projects.find(named))?.root ?? null;
}

/** Two projects of one name are told apart by their folders.
 * @param {string} none @returns {Options} */
export function projectOptions(none) {
  const named = Object.groupBy(projects, (each) => `.${each.name}`);
  /** @type {Options} */
  const options = projects.map(({ name, root }) => [
    root,
    named[`.${name}`]?.length === 1 ? name : root,
  ]);
  return [["", none], ...options];
}

/** @returns {Options} */
export function harnessOptions() {
  return ["", ...harnesses].map((name) => [name, name || "All harnesses"]);
}

/** @param {Pick<Session, "title" | "harness" | "updated_at">} session */
export function titleOf({ title, harness, updated_at }) {
  return title ?? `Untitled ${harness} session${updated_at ? `, ${dateTime(updated_at)}` : ""}`;
}

// What things are called: projects, harnesses and sessions.

/** @import { KnownProject, Session } from "recalld-protocol" */
/** @import { Options } from "./controls.js" */
import { call } from "./api.js";
import { opening } from "./format.js";

const TITLE_CHARS = 110;
const OPENING_ENTRIES = 6;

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
  return projects.find((each) => each.id === id)?.name ?? id?.replace(/^name:/, "");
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

/** A session without a name goes by its first request. @param {Session} session */
export async function titleOf(session) {
  if (session.name || !session.entries) return session.name ?? session.id;
  const { entries } = await call("session.read", { session: session.id, limit: OPENING_ENTRIES });
  const asked = entries
    .flatMap((entry) => (entry.role === "user" ? entry.blocks : []))
    .map((block) => (block.type === "text" ? block.text.trim() : ""));
  // Not a bare command such as /model.
  const first = asked.find((text) => /\s/.test(text)) ?? asked.find(Boolean);
  return first ? opening(first.replace(/\s+/g, " "), TITLE_CHARS) : session.id;
}

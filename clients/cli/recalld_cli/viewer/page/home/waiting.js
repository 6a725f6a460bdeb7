// What waits for the user: unfinished work and proposed lessons. And what was saved last.

/** @import { Hit, Lessons, Memory } from "recalld-protocol" */
/** @import { Child } from "../lib/dom.js" */
import { sentence } from "../file/paths.js";
import { call } from "../lib/api.js";
import { projectName, titleOf } from "../lib/catalog.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, card, fold, meta, note, time } from "../lib/parts.js";
import { href } from "../lib/route.js";

const SESSIONS = 20;
const SHOWN = 3;

/** @typedef {{left: Hit, title: string}} Open */

/** Of the latest sessions, however long ago those were.
 * @param {string | null} cwd @param {AbortSignal} signal @returns {Promise<Open[]>} */
export async function findOpen(cwd, signal) {
  const { sessions } = await call(
    "session.list",
    { cwd, subagents: false, limit: SESSIONS },
    signal,
  );
  const after = sessions.findLast((each) => each.updated_at)?.updated_at;
  if (!after) return [];
  const { projects } = await call("recap", { cwd, after, limit: SESSIONS }, signal);
  const open = projects.flatMap((each) => each.open);
  return sessions.flatMap((session) =>
    open
      .filter((left) => left.session === session.id)
      .map((left) => ({ left, title: titleOf(session) })),
  );
}

/** @param {import("recalld-protocol").Team[]} teams */
export function offersNotice(teams) {
  const count = teams.flatMap((team) => team.offers).length;
  const offered = `Teammates offer ${format.counted(count, "rule or pin", "rules or pins")}`;
  return count > 0 && h("a", { class: "notice warn", href: href("machines") }, offered);
}

/** @param {Open[]} open */
export function openCard(open) {
  const rows = open.map(({ left, title }) =>
    row(
      href("session", { id: left.session, entry: left.entry }),
      h("div", "title", title),
      left.text.split("\n").map((line) => h("div", "stored note", sentence(line, null, false))),
      meta(
        projectName(left.project),
        time(left.at),
        left.labels?.includes("at work") && badge("at work", "good"),
      ),
    ),
  );
  const rest = rows.slice(SHOWN);
  return card(
    "Still open",
    rows.slice(0, SHOWN),
    rest.length > 0 && fold([`${rest.length} more`], () => rest, { key: "open" }),
    !rows.length && note("No recent session was left unfinished."),
  );
}

/** @param {Lessons} proposed @param {Memory[]} saved @param {string | null} project */
export function learnedCard({ lessons, next_offset }, saved, project) {
  const proposals = lessons
    .slice(0, SHOWN)
    .map(({ id, text, support }) =>
      row(
        href("lessons", { project, id }),
        h("div", "stored", sentence(text, null, false)),
        meta(badge("Proposed", "warn"), `came up in ${format.counted(support, "session")}`),
      ),
    );
  const memories = saved
    .slice(0, SHOWN)
    .map(({ id, content, kind = "fact", updated_at }) =>
      row(
        href("memories", { id }),
        h("div", "stored", format.opening(content, 300)),
        meta(badge(format.capital(kind), kind), time(updated_at)),
      ),
    );
  const count = `${next_offset ? "over " : ""}${format.counted(lessons.length, "proposed lesson")}`;
  return card(
    "Learned",
    proposals,
    memories,
    lessons.length > 0 &&
      h("a", { class: "onward", href: href("lessons", { project }) }, `Review ${count}`),
    !lessons.length && !saved.length && note("Nothing is saved or proposed yet."),
  );
}

/** @param {string} target @param {(Child | Child[])[]} body */
const row = (target, ...body) => h("a", { class: "row", href: target, "data-row": true }, ...body);

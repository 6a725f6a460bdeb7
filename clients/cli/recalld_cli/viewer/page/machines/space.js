// One space: its problems, how far each machine lags, and what it has yet to erase.

/** @import { Machine, SpaceStatus } from "recalld-protocol" */
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, card, meta, prose, time } from "../lib/parts.js";

// These need no action at once.
const MILD = ["waiting", "clock"];

/** @param {string} title @param {SpaceStatus} space */
export function spaceCard(title, { place, exchanged_at, machines = [], problems = [], undeleted }) {
  const last = exchanged_at
    ? h("span", {}, "Last exchange ", time(exchanged_at))
    : "No exchange since the daemon started";
  return card(
    title,
    meta(h("code", {}, place), last),
    problems.map(({ kind, message, remedy }) =>
      notice(MILD.includes(kind) ? "warn" : "bad", message, remedy),
    ),
    machines.map(unconfirmed),
    Boolean(undeleted) &&
      notice("warn", "Erased text is still in the place.", "The next exchange deletes it."),
    h("div", "machine-list", machines.map(machine)),
  );
}

/** @param {string} tone @param {string} message @param {string} remedy */
const notice = (tone, message, remedy) =>
  h("div", `notice ${tone}`, h("strong", {}, message), " ", prose(remedy));

/** @param {Machine} machine */
function unconfirmed({ id, name, own, unconfirmed }) {
  if (own || !unconfirmed.length) return null;
  return notice(
    "warn",
    `${name} has yet to confirm ${format.counted(unconfirmed.length, "erasure")}, and may still hold the text.`,
    `Run \`recall sync now\` there. If it is lost, run \`recall sync forget ${id}\` here.`,
  );
}

/** @param {Machine} machine */
function machine({ name, own, written_at, behind, waiting }) {
  const lag = [
    behind > 0 && badge(`${format.counted(behind, "change")} from here not yet confirmed`, "warn"),
    waiting > 0 && badge(`${format.counted(waiting, "change")} not yet applied here`, "warn"),
  ].filter(Boolean);
  return h(
    "div",
    { class: "machine", role: "group", "aria-label": name },
    h("strong", {}, name),
    meta(h("span", {}, "Last wrote ", time(written_at))),
    h("div", "actions", own ? badge("This machine") : lag.length ? lag : badge("In step", "good")),
  );
}

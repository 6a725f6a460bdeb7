// One space: its problems, how far each machine lags, and what it has yet to erase.

/** @import { Machine, SpaceStatus, Team } from "recalld-protocol" */
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, card, meta, prose, time } from "../lib/parts.js";

// These need no action at once.
const MILD = ["waiting", "clock"];

/** @param {SpaceStatus | Team} space */
export function spaceCard(space) {
  const { place, exchanged_at, repaired_at, machines = [], problems = [], undeleted } = space;
  const team = "root" in space ? space : null;
  const last = exchanged_at
    ? h("span", {}, "Last exchange ", time(exchanged_at))
    : "No exchange since the daemon started";
  return card(
    team ? `The team of ${team.project}` : "Your machines",
    meta(
      h("code", {}, place),
      last,
      repaired_at &&
        h("span", {}, "Found emptied or rolled back, and refilled ", time(repaired_at)),
      team && `You share ${format.counted(team.shared, "item")}`,
      team?.shares_episodes && badge("episodes are shared"),
    ),
    problems.map(({ kind, message, remedy }) =>
      notice(MILD.includes(kind) ? "warn" : "bad", message, remedy),
    ),
    machines.map((each) => unconfirmed(each, Boolean(team))),
    Boolean(undeleted) &&
      notice("warn", "Erased text is still in the place.", "The next exchange deletes it."),
    h("div", "machine-list", machines.map(machineTile)),
  );
}

/** @param {string} tone @param {string} message @param {string} remedy */
const notice = (tone, message, remedy) =>
  h("div", `notice ${tone}`, h("strong", {}, message), " ", prose(remedy));

/** @param {Machine} machine */
const nameOf = ({ name, member }) => (member ? `${member} on ${name}` : name);

/** @param {Machine} machine @param {boolean} inTeam */
function unconfirmed(machine, inTeam) {
  if (machine.own || !machine.unconfirmed.length) return null;
  const erasures = format.counted(machine.unconfirmed.length, "erasure");
  const forget = `recall sync forget ${machine.id}${inTeam ? " --project DIR" : ""}`;
  return notice(
    "warn",
    `${nameOf(machine)} has yet to confirm ${erasures}, and may still hold the text.`,
    `Run \`recall sync now\` there. If it is lost, run \`${forget}\` here.`,
  );
}

/** @param {Machine} machine */
function machineTile(machine) {
  const { own, written_at, behind, waiting } = machine;
  const lag = [
    behind > 0 && badge(`${format.counted(behind, "change")} from here not yet confirmed`, "warn"),
    waiting > 0 && badge(`${format.counted(waiting, "change")} not yet applied here`, "warn"),
  ].filter(Boolean);
  return h(
    "div",
    { role: "group", "aria-label": nameOf(machine) },
    h("strong", {}, nameOf(machine)),
    meta(h("span", {}, "Last wrote ", time(written_at))),
    h("div", "actions", own ? badge("This machine") : lag.length ? lag : badge("In step", "good")),
  );
}

// Teammates' rules and pins, which hold here only once they are accepted.

/** @import { OfferedRule, Team } from "recalld-protocol" */
import { call, failed } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { complain, toast } from "../lib/overlays.js";
import { badge, button, card, meta, note, stored, time } from "../lib/parts.js";

const OUTDATED = "Its author has changed or withdrawn it, so nothing was done.";

/** @param {Team[]} teams @param {() => unknown} changed */
export function offersCard(teams, changed) {
  const offers = teams.flatMap((team) => team.offers.map((each) => offer(each, team, changed)));
  const advice = "No agent of yours is given one until you accept it.";
  return offers.length > 0 && card("Awaiting your decision", note(advice), offers);
}

/** @param {OfferedRule} offer @param {Team} team @param {() => unknown} changed */
function offer({ id, memory, replaces }, team, changed) {
  async function accept() {
    const { displaced = [] } = await call("team.accept", { id });
    const made = format.counted(displaced.length, "rule was made a fact", "rules were made facts");
    return `It is in force in ${team.project}.${displaced.length ? ` To make room, ${made}.` : ""}`;
  }

  async function decline() {
    await call("team.decline", { id });
    return "Declined. It is offered again if its text changes.";
  }

  /** @param {() => Promise<string>} decide */
  const deciding = (decide) => async () => {
    await decide().then(toast, (error) =>
      failed(error, "not_found") ? toast(OUTDATED) : complain(error),
    );
    await changed();
  };

  // The keys hold the offer's id, so that the focus never passes to a text that was not read.
  const actions = h(
    "div",
    "actions",
    button("Accept", deciding(accept), {
      class: "primary",
      "data-key": `accept ${id}`,
      "data-row": true,
    }),
    button("Decline", deciding(decline), { "data-key": `decline ${id}` }),
  );
  const about = meta(
    badge(`Offered as a ${memory.kind}`, memory.kind),
    `by ${memory.author}`,
    team.project,
    time(memory.updated_at),
  );
  return h(
    "div",
    "compared",
    replaces &&
      h("div", {}, meta(badge("In force", "good")), stored(replaces.content, { whole: true })),
    h("div", {}, about, stored(memory.content, { whole: true }), actions),
  );
}

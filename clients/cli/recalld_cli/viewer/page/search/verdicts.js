// Useful or irrelevant: what `recall ranking train` learns from.

/** @import { Cited, Hit, RankingFeedbackParams } from "recalld-protocol" */
import { call } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { complain } from "../lib/overlays.js";
import { button } from "../lib/parts.js";
import { isDerived } from "./hits.js";

/** @typedef {RankingFeedbackParams["verdict"]} Verdict */
/** @typedef {Awaited<ReturnType<typeof verdictsOn>>} Verdicts */

/** @param {Cited} cited */
const nameOf = ({ id, session, entry }) => id ?? JSON.stringify([session, entry]);

/**
 * The verdicts that stand on a search's hits or a session's injections, and buttons to change them.
 * @param {Omit<RankingFeedbackParams, "hit" | "verdict">} asked @param {AbortSignal} signal
 */
export async function verdictsOn(asked, signal) {
  const about = { query: asked.query, session: asked.session };
  const { verdicts: standing } = await call("ranking.verdicts", about, signal);
  const given = new Map(standing.map(({ hit, verdict }) => [nameOf(hit), verdict]));

  /** Pressing the chosen verdict again takes it back. @param {Hit} hit */
  function buttons(hit) {
    if (!canBeJudged(hit)) return null;
    const cited = hit.id ? { id: hit.id } : { session: hit.session, entry: hit.entry };
    const name = nameOf(cited);
    const element = h("div", "verdicts");

    /** @param {Verdict} pressed */
    async function judge(pressed) {
      const verdict = given.get(name) === pressed ? "none" : pressed;
      await call("ranking.feedback", { ...asked, hit: cited, verdict });
      given.set(name, verdict);
      show();
    }

    function show() {
      const both = /** @type {const} */ (["useful", "irrelevant"]).map((verdict) =>
        button([icon(verdict), format.capital(verdict)], () => judge(verdict).catch(complain), {
          class: `quiet ${verdict === "useful" ? "good" : "bad"}`,
          "aria-pressed": String(given.get(name) === verdict),
          "data-key": `${verdict} ${name}`,
        }),
      );
      fill(element, both);
    }

    show();
    return element;
  }

  return { standing, buttons };
}

/** Only the ranker learns. Earlier work is chosen by other weights, which have a `bias`.
 * @param {Hit} hit */
function canBeJudged({ kind, parts, labels }) {
  return parts && !("bias" in parts) && !isDerived(kind) && !labels?.includes("remote");
}

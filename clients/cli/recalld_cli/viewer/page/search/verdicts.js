// Useful or irrelevant: what `recall ranking train` learns from.

/** @import { Hit, RankingFeedbackParams } from "recalld-protocol" */
import { call } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { complain } from "../lib/overlays.js";
import { button } from "../lib/parts.js";
import { isDerived } from "./hits.js";

/** @typedef {RankingFeedbackParams["verdict"]} Verdict */

// The daemon does not keep the queries, so only this page knows which verdicts it gave.
/** @type {Map<string, Verdict>} */
const given = new Map();

/**
 * Only a ranked memory or entry can be judged. Pressing the chosen verdict again takes it back.
 * @param {Hit} hit
 * @param {Omit<RankingFeedbackParams, "hit" | "verdict">} asked
 */
export function verdicts({ kind, id, session, entry, parts, labels }, asked) {
  if (!parts || isDerived(kind) || labels?.includes("remote")) return null;
  const judged = { ...asked, hit: id ? { id } : { session, entry } };
  const key = JSON.stringify(judged);
  const element = h("div", "verdicts");

  /** @param {Verdict} pressed */
  async function judge(pressed) {
    const verdict = given.get(key) === pressed ? "none" : pressed;
    await call("ranking.feedback", { ...judged, verdict });
    given.set(key, verdict);
    show();
  }

  function show() {
    const buttons = /** @type {const} */ (["useful", "irrelevant"]).map((verdict) =>
      button([icon(verdict), format.capital(verdict)], () => judge(verdict).catch(complain), {
        class: `quiet ${verdict === "useful" ? "good" : "bad"}`,
        "aria-pressed": String(given.get(key) === verdict),
      }),
    );
    fill(element, buttons);
  }

  show();
  return element;
}

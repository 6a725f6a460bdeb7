/** @import { Session } from "recalld-protocol" */
import { projectName } from "../lib/catalog.js";
import * as format from "../lib/format.js";
import { badge, meta, time } from "../lib/parts.js";

/** @param {Session} session */
export function aboutSession(session) {
  return meta(
    badge(session.harness),
    projectName(session.project),
    session.branch,
    format.entries(session.entries),
    time(session.updated_at),
    session.held && badge("live", "good"),
    session.subagent && badge("subagent"),
    session.excluded && badge("excluded from recall", "warn"),
    session.pending > 0 && badge(`${format.number(session.pending)} pending`, "warn"),
  );
}

/** @import { Agent, Capture, Health, Lease, Session } from "recalld-protocol" */
/** @import { View } from "../lib/route.js" */
import { call } from "../lib/api.js";
import { projectName, titleOf } from "../lib/catalog.js";
import { h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { complain, toast } from "../lib/overlays.js";
import {
  badge,
  button,
  card,
  details,
  heading,
  meta,
  note,
  prose,
  table,
  time,
} from "../lib/parts.js";
import { activity } from "../lib/pulse.js";
import { href } from "../lib/route.js";

// These are shown as agents and their claims.
const SHOWN_ELSEWHERE = /^recalld\/(session|claim)\//;
const DOING_CHARS = 200;
/** By an event's kind, or else by its first word. @type {Record<string, string>} */
const HAPPENINGS = {
  "session.appended": "turns recorded",
  "session.flushed": "turns shared with other agents",
  "session.source_read": "transcript read",
  "session.followed": "transcript read",
  "session.compacted": "session compacted",
  session: "session updated",
  "memory.added": "memory saved",
  "memory.revised": "memory changed",
  "recall.injected": "context given to an agent",
  "ranking.judged": "result marked",
  "agent.attached": "agent connected",
  purge: "purge carried out",
  retention: "recording settings changed",
  archive: "backup or export made",
  bank: "shared bank updated",
  job: "model job updated",
  sync: "sync with other machines",
};
const SEMANTIC = {
  ready: "Ready",
  loading: "Loading; words only for now",
  unavailable: "Unavailable; words only",
  off: "Off; words only",
};

/** @returns {View} */
export function liveView() {
  const [alerts, tiles] = [h("div", "stack"), h("div", "tiles")];
  const [agents, leases, flushes, health, commits] = [
    h("div"),
    h("div"),
    h("div"),
    h("div"),
    h("div"),
  ];

  async function load() {
    const [status, capture, live, held, pending] = await Promise.all([
      call("status", {}),
      call("capture.status", {}),
      call("agent.list", {}),
      call("lease.list", {}),
      call("session.list", { pending: true }),
    ]);
    const others = held.leases.filter((lease) => !SHOWN_ELSEWHERE.test(lease.name));
    update(alerts, [status.warnings, status.paused, capture.stalls], () =>
      troubles(status, capture),
    );
    update(tiles, [status, live], () => figures(status, live.agents));
    update(agents, live, () => agentList(live.agents));
    update(leases, [others, live], () => leaseTable(others, live.agents));
    update(flushes, pending, () => flushTable(pending.sessions));
    update(health, [status, capture], () => healthList(status, capture));
    update(commits, activity, commitList);
  }

  const columns = h(
    "div",
    "columns",
    h(
      "div",
      "stack",
      card("Agents", agents),
      card("Leases", leases),
      card("Pending flushes", flushes),
    ),
    h("div", "stack", card("Health", health), card("Activity", commits)),
  );
  return {
    element: h("div", "view wide", heading("Live"), alerts, tiles, columns),
    load,
    refresh: load,
  };
}

/** @param {Health} status @param {Capture} capture */
function troubles(status, capture) {
  const all = [
    ...(status.paused ? ["Recording is paused. `recall resume` ends the pause."] : []),
    ...status.warnings,
    ...capture.stalls.map(
      (stall) => `${stall.path} is not recorded: ${stall.cause}. ${stall.hint}`,
    ),
  ];
  return all.map((text) => h("div", "notice warn", prose(text)));
}

/** @param {Health} status @param {Agent[]} agents */
function figures(status, agents) {
  const counts = {
    "Agents at work": agents.length,
    Memories: status.memories,
    Sessions: status.sessions,
    Entries: status.entries,
    "Pending entries": status.pending_entries,
    Backlog: status.backlog,
  };
  return Object.entries(counts).map(([name, count]) =>
    h("div", "card tile", h("span", {}, name), h("strong", {}, format.number(count ?? 0))),
  );
}

/** @param {Agent[]} agents */
function agentList(agents) {
  if (!agents.length)
    return note("No agent is connected. After `recall setup`, each appears here as it starts.");
  return agents.map((agent) =>
    h(
      "a",
      { class: "row", href: href("session", { id: agent.session }), "data-row": true },
      h("div", "title", h("span", "dot good"), titleOf(agent)),
      agent.doing && h("div", "stored", format.opening(agent.doing, DOING_CHARS)),
      meta(
        badge(agent.harness),
        projectName(agent.project),
        agent.branch,
        time(agent.updated_at),
        agent.claims.map((claim) => badge(`claims ${claim.subject}`, "pin")),
      ),
    ),
  );
}

/** @param {Lease[]} leases @param {Agent[]} agents */
function leaseTable(leases, agents) {
  const titles = new Map(agents.map((agent) => [agent.session, titleOf(agent)]));
  const who = (/** @type {string} */ holder) => titles.get(holder) ?? holder;
  if (!leases.length)
    return note("None is held. Agents take leases so as not to work on the same thing.");
  const rows = leases.map((lease) => [
    meta(h("code", {}, lease.name), lease.mode === "shared" && badge("shared")),
    who(lease.holder),
    lease.waiting.length ? meta(lease.waiting.map((name) => badge(who(name), "warn"))) : "Nobody",
    lease.remaining_ms === null ? "On release" : `In ${format.duration(lease.remaining_ms)}`,
  ]);
  return table(["Lease", "Held by", "Waiting", "#Ends"], rows);
}

/** @param {Session[]} sessions */
function flushTable(sessions) {
  if (!sessions.length)
    return note("Nothing waits. A session's turns reach other agents once they are flushed.");
  const rows = sessions.map((each) => [
    h("a", { href: href("session", { id: each.id }), "data-row": true }, titleOf(each)),
    each.harness,
    format.number(each.pending),
    button("Flush now", () => flush(each.id).catch(complain), { "data-key": `flush ${each.id}` }),
  ]);
  return table(["Session", "Harness", "#Entries", "#"], rows);
}

/** @param {string} session */
async function flush(session) {
  const { entries = 0, blocked = [] } = await call("session.flush", { session });
  toast(blocked.join(" ") || `Flushed ${format.entries(entries)}.`);
}

/** @param {Health} status @param {Capture} capture */
function healthList(status, capture) {
  const recorded = capture.harnesses.map((each) =>
    h("div", {}, `${each.harness}, `, time(each.captured_at) ?? "never"),
  );
  return details({
    Daemon: `${status.version}, process ${status.pid}`,
    Started: time(status.started_at),
    Store: h("code", {}, status.store),
    Log: `At commit ${format.number(status.seq)}`,
    Embeddings: SEMANTIC[status.semantic ?? "off"],
    "To embed": status.to_embed && format.counted(status.to_embed, "passage"),
    "Token counts": format.capital(status.token_counts ?? "estimated"),
    "Shared bank":
      status.bank &&
      (status.bank.problem ??
        `${format.number(status.bank.backlog)} to send, ${format.number(status.bank.failed)} failed`),
    "Last recorded": recorded.length > 0 && recorded,
  });
}

/** @param {string} event */
const happening = (event) =>
  HAPPENINGS[event] ?? HAPPENINGS[event.split(".")[0] ?? ""] ?? event.replace(/[._]/g, " ");

function commitList() {
  if (!activity.length) return note("Changes to the store appear here as they happen.");
  const rows = activity.map((change) => [
    format.capital([...new Set(change.events.map(happening))].join(", ")),
    time(change.at),
  ]);
  return table(["Change", "#When"], rows);
}

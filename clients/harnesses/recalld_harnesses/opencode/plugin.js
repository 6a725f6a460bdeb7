/** recalld inside OpenCode. It passes events to `recall hook opencode`, and the answers on. */

import { execFile } from "node:child_process";

// The hook keeps its own, far shorter deadline; this only ends one that is stuck.
const TIMEOUT_MS = 10_000;
const EDITING_TOOLS = ["edit", "write", "multiedit", "apply_patch", "patch"];
const FILE_ARGUMENTS = ["filePath", "patchText"];

/**
 * The parts of OpenCode's types that are used here.
 * @typedef {{ type: string, id?: string, text?: string, synthetic?: boolean }} Part
 * @typedef {{ info: { id: string, sessionID: string, role: string }, parts: Part[] }} Message
 * @typedef {{ path: { id: string }, query?: { limit: number } }} Lookup
 * @typedef {{
 *   session: {
 *     get(lookup: Lookup): Promise<{ data?: { parentID?: string } }>,
 *     messages(lookup: Lookup): Promise<{ data?: Message[] }>,
 *   },
 *   tui: { showToast(toast: { body: { message: string, variant: string } }): Promise<unknown> },
 * }} Client
 * @typedef {{ client: Client, directory: string }} Host
 */

/**
 * `root` is the session that a subagent works for. `opening` is what the model's context begins
 * with, and `owed` the event that will bring the next one.
 * @typedef {object} Session
 * @property {string} id
 * @property {string | undefined} root
 * @property {"start" | "resume" | "compacted" | undefined} owed
 * @property {string} opening
 * @property {boolean} idle
 * @property {boolean} compacting
 */

class Reporter {
  /** @type {Map<string, Session>} */
  #sessions = new Map();
  #recall;
  #host;

  /** @param {string} recall @param {Host} host */
  constructor(recall, host) {
    this.#recall = recall;
    this.#host = host;
  }

  /** @param {{ sessionID: string }} input @param {{ message: { id: string }, parts: Part[] }} output */
  async prompt({ sessionID }, { message, parts }) {
    const session = await this.#session(sessionID);
    session.idle = false;
    // OpenCode never ends a session. As with /clear elsewhere, turning to another one does.
    if (!session.root) await this.#quit((other) => other.idle && !other.root);
    await this.#open(session);
    const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
    if (typed.length === 0) return;
    const prompt = typed.map((part) => part.text).join("\n");
    const text = await this.#report(session, "prompt", { prompt });
    // Parts are ordered by their ids.
    const id = `${parts.at(-1)?.id}r`;
    const own = { id, sessionID, messageID: message.id, type: "text", text, synthetic: true };
    if (text) parts.push(own);
  }

  /**
   * The opening is not stored, so neither a revert nor a compaction can take it away.
   * @param {unknown} _ @param {{ messages: Message[] }} output
   */
  async request(_, { messages }) {
    const first = messages.find((message) => message.info.role === "user");
    if (!first) return;
    const session = await this.#session(first.info.sessionID);
    if (session.compacting) {
      // This request is for the summary, which is recorded, and so must not retell the rules.
      session.compacting = false;
      session.owed = "compacted";
      return;
    }
    await this.#open(session);
    if (session.opening) first.parts.unshift({ type: "text", text: session.opening });
  }

  /**
   * @param {{ tool: string, sessionID: string, args: Record<string, unknown> }} input
   * @param {{ output: string, metadata?: { exit?: number | null } }} result
   */
  async toolResult({ tool, sessionID, args }, result) {
    const details = toolDetails(tool, args, result);
    if (!details) return;
    const event = EDITING_TOOLS.includes(tool) ? "tool" : "result";
    const text = await this.#report(await this.#session(sessionID), event, { tool, ...details });
    if (text) result.output += `\n\n${text}`;
  }

  /** @param {{ sessionID: string }} input */
  async compacting({ sessionID }) {
    const session = await this.#session(sessionID);
    session.compacting = true;
    await this.#report(session, "compact");
  }

  /** @param {{ event: { type: string, properties?: { sessionID?: string } } }} input */
  async event({ event }) {
    const session = this.#sessions.get(event.properties?.sessionID ?? "");
    if (session && event.type === "session.deleted") await this.#quit((each) => each === session);
    if (session && event.type === "session.idle") {
      session.idle = true;
      await this.#report(session, "activity");
    }
  }

  async dispose() {
    await this.#quit((session) => !session.root);
  }

  /** @param {{ sessionID?: string }} input @param {{ env: Record<string, string> }} output */
  async shellVariables({ sessionID }, { env }) {
    if (sessionID) env.OPENCODE_SESSION_ID = this.#sessions.get(sessionID)?.root ?? sessionID;
  }

  /** @param {string} id @returns {Promise<Session>} */
  async #session(id) {
    const known = this.#sessions.get(id);
    if (known) return known;
    const { session: api } = this.#host.client;
    const earlier = (await api.messages({ path: { id }, query: { limit: 1 } })).data ?? [];
    /** @type {Session} */
    const session = {
      id,
      root: await this.#rootAbove(id),
      owed: earlier.length > 0 ? "resume" : "start",
      opening: "",
      idle: false,
      compacting: false,
    };
    this.#sessions.set(id, session);
    return session;
  }

  /** @param {string} id @returns {Promise<string | undefined>} */
  async #rootAbove(id) {
    const parent = (await this.#host.client.session.get({ path: { id } })).data?.parentID;
    return parent && ((await this.#rootAbove(parent)) ?? parent);
  }

  /** @param {Session} session */
  async #open(session) {
    const { owed } = session;
    session.owed = undefined;
    if (owed) session.opening = await this.#report(session, owed);
  }

  /** @param {(session: Session) => boolean} chosen */
  async #quit(chosen) {
    const ending = [...this.#sessions.values()].filter(chosen);
    for (const { id } of ending) this.#sessions.delete(id);
    await Promise.all(ending.map((session) => this.#report(session, "quit")));
  }

  /** What the model should be told. @param {Session} session @param {string} event */
  async #report({ id, root }, event, details = {}) {
    const { client, directory } = this.#host;
    const payload = { event, session: id, root, directory, ...details };
    const { context = "", warning } = await hook(this.#recall, payload);
    if (warning) {
      client.tui.showToast({ body: { message: warning, variant: "warning" } }).catch(() => {});
    }
    return context;
  }
}

/**
 * A file's content is not sent.
 * @param {string} tool @param {Record<string, unknown>} args
 * @param {{ output: string, metadata?: { exit?: number | null } }} result
 */
function toolDetails(tool, args, { output, metadata }) {
  if (tool === "bash") return { arguments: args, output, failed: metadata?.exit !== 0 };
  if (tool !== "read" && !EDITING_TOOLS.includes(tool)) return undefined;
  const named = Object.fromEntries(FILE_ARGUMENTS.map((name) => [name, args[name]]));
  return { arguments: named, failed: false };
}

/**
 * @param {string} recall @param {object} payload
 * @returns {Promise<{ context?: string, warning?: string }>}
 */
async function hook(recall, payload) {
  /** @type {string} */
  const printed = await new Promise((resolve) => {
    const options = { timeout: TIMEOUT_MS };
    const child = execFile(recall, ["hook", "opencode"], options, (_, stdout) => resolve(stdout));
    child.stdin?.on("error", () => {}).end(JSON.stringify(payload));
  });
  return printed ? JSON.parse(printed) : {};
}

/** The plugin, for the `recall` at this path. @param {string} recall */
export function plugin(recall) {
  /** @param {Host} host */
  async function server(host) {
    const reporter = new Reporter(recall, host);
    const handlers = {
      "chat.message": reporter.prompt,
      "experimental.chat.messages.transform": reporter.request,
      "tool.execute.after": reporter.toolResult,
      "experimental.session.compacting": reporter.compacting,
      "shell.env": reporter.shellVariables,
      event: reporter.event,
      dispose: reporter.dispose,
    };
    // A handler that throws would end the agent's turn.
    const harmless = Object.entries(handlers).map(([name, handler]) => [
      name,
      (/** @type {unknown[]} */ ...args) => Reflect.apply(handler, reporter, args).catch(() => {}),
    ]);
    return Object.fromEntries(harmless);
  }
  return { id: "recalld", server };
}

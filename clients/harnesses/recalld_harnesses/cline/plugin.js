/** recalld inside Cline. Each session has its own copy of this module. */

import { execFile } from "node:child_process";

// The hook keeps its own, far shorter deadline; this only ends one that is stuck.
const TIMEOUT_MS = 10_000;
const STANDING = /^<recalld-memory standing="true">\n.*?\n<\/recalld-memory>\s*/s;

/**
 * The parts of Cline's types that are used here.
 * @typedef {{ role: string, content: { text?: string }[] }} Message
 * @typedef {{ snapshot: { parentAgentId?: string | null, messages: Message[] } }} Run
 * @typedef {{ registerRule(rule: { id: string, content(): Promise<string> }): void }} Api
 * @typedef {object} Session
 * @property {{ sessionId?: string }} [session]
 * @property {string} [cwd]
 * @property {(cleanup: () => Promise<unknown>) => void} [onDispose]
 */

/** The plugin, for the `recall` at this path. @param {string} recall */
export function plugin(recall) {
  /** @type {Session} */
  let context = {};
  /** @type {Promise<string> | undefined} */
  let rules;
  let rest = "";

  /** @param {string} hookName @returns {Promise<string>} */
  async function report(hookName, details = {}) {
    const sessionContext = { rootSessionId: context.session?.sessionId };
    const payload = JSON.stringify({ hookName, sessionContext, cwd: context.cwd, ...details });
    /** @type {string} */
    const printed = await new Promise((resolve) => {
      execFile(recall, ["hook", "cline"], { timeout: TIMEOUT_MS }, (_, stdout) => resolve(stdout))
        .stdin?.on("error", () => {})
        .end(payload);
    });
    return printed ? JSON.parse(printed).contextModification : "";
  }

  /** The rules go into the system prompt, which outlasts a compaction and reaches subagents. */
  async function open() {
    const text = await report("agent_start");
    const standing = STANDING.exec(text)?.[0] ?? "";
    rest = text.slice(standing.length);
    return standing.trim();
  }

  return {
    name: "recalld",
    manifest: { capabilities: ["hooks", "rules"] },

    /** @param {Api} api @param {Session} session */
    setup(api, session) {
      context = session;
      api.registerRule({ id: "recalld", content: () => (rules ??= open()) });
      session.onDispose?.(async () => rules && report("session_shutdown"));
    },

    hooks: {
      /** @param {Run} run */
      async beforeRun({ snapshot }) {
        if (snapshot.parentAgentId) return undefined;
        const last = snapshot.messages.at(-1);
        const parts = last?.role === "user" ? last.content : [];
        const prompt = parts.map((part) => part.text ?? "").join("\n");
        const recalled = await report("prompt_submit", { userPromptSubmit: { prompt } });
        const appendContext = `${rest}\n\n${recalled}`.trim();
        rest = "";
        return appendContext ? { appendContext } : undefined;
      },
    },
  };
}

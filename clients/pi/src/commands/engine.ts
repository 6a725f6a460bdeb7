/** Commands on the context engine. `recall` words them, so they read as they do in a terminal. */

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { textOf } from "../entries.ts";
import { RECALL } from "../program.ts";
import type { Session } from "../session.ts";
import { type Command, Misuse } from "./command.ts";

const VIEWS = [
  "status",
  "tokens",
  "explain",
  "included",
  "excluded",
  "retrieved",
  "artifacts",
  "model",
  "privacy",
];

const VERDICTS = ["useful", "irrelevant", "none"] as const;
const QUERY_CHARS_MAX = 2000;
const TIMEOUT_MS = 60_000;
const OUTPUT_BYTES_MAX = 16 * 2 ** 20;

export const commands: Record<string, Command> = {
  context: {
    usage: `[${VIEWS.join("|")}]`,
    summary: "show this session's latest plan, or the model's limits and clearance",
    run(view, { session }) {
      if (view && !VIEWS.includes(view)) throw new Misuse();
      return showContext(view || "status", session);
    },
  },
  feedback: {
    usage: "useful|irrelevant|none MEMORY, or with SESSION ENTRY",
    summary: "say whether something that was recalled here helped",
    async run(line, { session }) {
      const [word, id, entry, ...more] = line.split(/\s+/);
      const verdict = VERDICTS.find((each) => each === word);
      if (!verdict || !id || more.length > 0) throw new Misuse();
      const hit = entry ? { session: id, entry } : { id };
      // What a plan retrieves is not on record as an injection, so name what it was retrieved for.
      const query = session.planner === "managed" ? lastPrompt(session) : undefined;
      const params = { verdict, hit, query, session: session.id };
      const { useful, irrelevant } = await session.request("ranking.feedback", params);
      return `Noted. So far: ${useful} useful and ${irrelevant} irrelevant.`;
    },
  },
  compact: {
    usage: "preview|graph",
    summary: "show what a compaction would do, or this session's summaries",
    run(view, { session }) {
      if (!["preview", "graph"].includes(view)) throw new Misuse();
      return recall(session, "compact", view, session.id);
    },
  },
};

function showContext(view: string, session: Session): Promise<string> {
  if (view === "privacy") return recall(session, "context", view, session.provider);
  if (view !== "model") return recall(session, "context", view, session.id);
  const { model } = session.ctx;
  if (!model) throw new Error("No model is selected.");
  const limits = [`--window=${model.contextWindow}`, `--max-output-tokens=${model.maxTokens}`];
  return recall(session, "context", view, `${session.provider}/${model.id}`, ...limits);
}

function lastPrompt({ ctx }: Session): string | undefined {
  const { messages } = ctx.sessionManager.buildSessionProjection();
  const prompt = messages.findLast((message) => message.role === "user");
  return prompt && textOf(prompt).slice(0, QUERY_CHARS_MAX);
}

async function recall({ id, cwd }: Session, ...words: string[]): Promise<string> {
  const env = { ...process.env, RECALLD_SESSION: id };
  const options = { cwd, env, timeout: TIMEOUT_MS, maxBuffer: OUTPUT_BYTES_MAX };
  const { stdout, stderr } = await promisify(execFile)(RECALL, words, options).catch((error) => {
    if (error.code === "ENOENT") throw new Error("The command `recall` is not on pi's PATH.");
    throw new Error(error.stderr?.trim() || error.message);
  });
  return (stdout + stderr).trimEnd();
}

/** Commands on the context engine. `recall` words them, so they read as they do in a terminal. */

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Session } from "../session.ts";
import { type Command, Misuse } from "./command.ts";

const PLAN_VIEWS = [
  "status",
  "tokens",
  "explain",
  "included",
  "excluded",
  "retrieved",
  "artifacts",
];
export const CONTEXT_VIEWS = [...PLAN_VIEWS, "model", "privacy"];

const TIMEOUT_MS = 60_000;
const OUTPUT_BYTES_MAX = 16 * 2 ** 20;

export const commands: Record<string, Command> = {
  feedback: {
    usage: "useful|irrelevant|none MEMORY, or with SESSION ENTRY",
    summary: "say whether something that was recalled here helped",
    run(line, { session }) {
      const words = line.split(/\s+/);
      if (![2, 3].includes(words.length)) throw new Misuse();
      return recall(session, "feedback", "--", ...words);
    },
  },
  compaction: {
    usage: "preview|graph",
    summary: "show what a compaction would do, or this session's summaries",
    run(view, { session }) {
      if (!["preview", "graph"].includes(view)) throw new Misuse();
      return recall(session, "compaction", view, session.id);
    },
  },
};

export function showContext(view: string, session: Session): Promise<string> {
  if (view === "privacy") return recall(session, "context", view, session.provider);
  if (view !== "model") return recall(session, "context", view, session.id);
  const { model } = session.ctx;
  if (!model) throw new Error("No model is selected.");
  const limits = [`--window=${model.contextWindow}`, `--max-output=${model.maxTokens}`];
  return recall(session, "context", view, `${session.provider}/${model.id}`, ...limits);
}

async function recall({ id, cwd }: Session, ...words: string[]): Promise<string> {
  const env = { ...process.env, RECALLD_SESSION: id };
  const options = { cwd, env, timeout: TIMEOUT_MS, maxBuffer: OUTPUT_BYTES_MAX };
  const { stdout, stderr } = await promisify(execFile)("recall", words, options).catch((error) => {
    if (error.code === "ENOENT") throw new Error("The command `recall` is not on pi's PATH.");
    throw new Error(error.stderr?.trim() || error.message);
  });
  return (stdout + stderr).trimEnd();
}

/** The model's tools. The daemon runs them; the user confirms what it asks about. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import {
  type Definition,
  OFFERED_TOOLS,
  RecallError,
  type ToolOutcome,
} from "../../typescript/src/index.ts";
import { UNAVAILABLE } from "./fallback.ts";
import type { Session } from "./session.ts";
import { explain } from "./user.ts";

const FOR_PLANS = "recall_artifact";

/** Without a daemon to say which are on, none counts as off. */
export async function registerTools(pi: ExtensionAPI, session: Session): Promise<void> {
  const listed = session.available ? await session.attempt("tool.list", whose(session)) : undefined;
  const own = OFFERED_TOOLS.filter(({ name }) => !listed || listed.names.includes(name));
  // An old extension that is still enabled keeps its names.
  const taken = new Set(pi.getAllTools().map(({ name }) => name));
  const aliases = (listed?.aliases ?? []).filter(({ name }) => !taken.has(name));
  const waiting = new Set<Definition>([...own, ...aliases]);
  const offer = () => {
    for (const tool of waiting) {
      if (tool.name === FOR_PLANS && session.planner !== "managed") continue;
      register(pi, session, tool);
      waiting.delete(tool);
    }
  };
  offer();
  // The settings may come only with a later connection.
  pi.on("before_agent_start", offer);
}

function register(pi: ExtensionAPI, session: Session, tool: Definition): void {
  const { name, description, input_schema } = tool;
  pi.registerTool({
    name,
    label: name,
    description,
    parameters: input_schema,
    // pi shows one dialog at a time.
    executionMode: "sequential",
    async execute(_, input, signal) {
      const { text, is_error } = await run(session, name, input as object, signal).catch(failure);
      return { content: [{ type: "text", text }], details: undefined, isError: is_error };
    },
  });
}

async function run(session: Session, name: string, input: object, signal?: AbortSignal) {
  const call = { ...whose(session), name, arguments: { ...input } };
  let outcome = await session.request("tool.call", call, signal);
  while (outcome.confirm) {
    const { question, token: confirmation } = outcome.confirm;
    if (!(await session.user.confirm("recalld", question, signal))) break;
    outcome = await session.request("tool.call", { ...call, confirmation }, signal);
  }
  return outcome;
}

function whose({ id, cwd, overrides, provider }: Session) {
  return { session: id, cwd, overrides, provider };
}

function failure(error: unknown): ToolOutcome {
  const unavailable = error instanceof RecallError && error.kind === "unavailable";
  return { text: unavailable ? UNAVAILABLE : explain(error), is_error: true };
}

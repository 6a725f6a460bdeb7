/** The slash command /recall. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { explain } from "../user.ts";
import { type Command, Misuse, type Parts } from "./command.ts";
import * as engine from "./engine.ts";
import * as inspection from "./inspection.ts";
import * as memories from "./memories.ts";
import * as retention from "./retention.ts";

const COMMANDS = new Map<string, Command>(
  [inspection, retention, memories, engine].flatMap((group) => Object.entries(group.commands)),
);

export function registerCommand(pi: ExtensionAPI, parts: Parts): void {
  pi.registerCommand("recall", {
    description: "Memory: status, flush, retain, pin and more (/recall help)",
    // While a completion is offered, Enter takes it and does not run the command.
    getArgumentCompletions: (typed) =>
      [...COMMANDS]
        .filter(([name]) => name.startsWith(typed) && !COMMANDS.has(typed))
        .map(([name, { summary }]) => ({ value: name, label: name, description: summary })),
    handler: (line) => run(line.trim() || "status", parts),
  });
}

async function run(line: string, parts: Parts): Promise<void> {
  const { user } = parts.session;
  const [name = ""] = line.split(/\s/, 1);
  const command = COMMANDS.get(name);
  if (!command) {
    const help = [...COMMANDS].map((each) => describe(...each)).join("\n");
    if (name === "help") user.tell(help);
    else user.tell(`There is no /recall ${name}.\n${help}`, "error");
    return;
  }
  try {
    user.tell(await command.run(line.slice(name.length).trim(), parts));
  } catch (error) {
    const misused = error instanceof Misuse;
    user.tell(misused ? `Usage: ${describe(name, command)}` : explain(error), "error");
  }
}

function describe(name: string, { usage, summary }: Command): string {
  return `${`/recall ${name} ${usage}`.trim()}: ${summary}`;
}

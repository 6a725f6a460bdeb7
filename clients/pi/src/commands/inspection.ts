/** Commands that show what recalld is doing. */

import { readSwitch } from "../launch.ts";
import { type Command, count, entries, Misuse } from "./command.ts";
import { describeContext, describeRetention, describeTags, stored } from "./retention.ts";

export const commands: Record<string, Command> = {
  status: {
    usage: "",
    summary: "show the daemon and this session",
    async run(_, { session }) {
      const own = { session: session.id };
      // First, because it has the daemon read the transcript to its end.
      const retention = await session.request("retention.get", own);
      const health = await session.request("status", {});
      const about = await stored(session);
      const given = await session.request("recall.injections", { ...own, limit: 1 });
      const memories = count(health.memories ?? 0, "memory", "memories");
      return [
        `recalld ${health.version}: ${memories}, semantic search ${health.semantic}.`,
        `Session ${about.id}: ${entries(about.entries)}, ${about.pending} pending.`,
        describeRetention(retention),
        describeTags(about),
        describeContext(about),
        `Given unasked: ${count(given.tokens, "token")}.`,
        ...health.warnings.map((warning) => `Warning: ${warning}`),
      ].join("\n");
    },
  },
  config: {
    usage: "[PREFIX]",
    summary: "show the settings in force, and where they come from",
    async run(prefix, { session }) {
      const found = await session.request("config.get", { session: session.id });
      const lines = found.settings
        .filter(({ key }) => key.startsWith(prefix))
        .map(({ key, value, origin }) => `${key} = ${JSON.stringify(value)} (${origin})`);
      return [found.path, ...lines, ...found.warnings].join("\n");
    },
  },
  display: {
    usage: "[on|off]",
    summary: "show or hide what is recalled from now on",
    run(word, { session: { settings } }) {
      const display = word ? readSwitch(word) : !settings.display;
      if (display === undefined) throw new Misuse();
      settings.display = display;
      return `What is recalled is now ${display ? "shown" : "hidden"}.`;
    },
  },
  last: {
    usage: "",
    summary: "show what the model was last given",
    run: (_, { notes }) => notes.last ?? "Nothing has been recalled in this session.",
  },
};

// What each cue is called, which occasions count for it, and the setting that switches it.

/** @import { Cost } from "recalld-protocol" */

/** @typedef {{name: string, about: string, occasions: string[], setting?: string, switches?: string}} Cue */

/** @type {Cue} */
export const TOOLS = {
  name: "Tool definitions",
  about: "Let an agent search and save by itself.",
  occasions: [],
  setting: "tools.enabled",
};

/** @type {Cue[]} */
const CUES = [
  {
    name: "Recall for prompts",
    about: "Earlier work and facts that bear on a prompt.",
    occasions: ["prompt"],
    setting: "auto_recall.enabled",
  },
  {
    name: "Guidance, rules and pins",
    about: "At each start. The switch is for the guidance: rules and pins are always given.",
    occasions: ["start", "resume", "compacted", "rules"],
    setting: "agents.guidance",
    switches: "Guidance",
  },
  {
    name: "Briefs",
    about: "Unfinished work at a start, and a session's own after a compaction.",
    occasions: ["handoff", "brief"],
    setting: "agents.briefs",
  },
  {
    name: "Other agents",
    about:
      "Who else is at work, and their claims. An edit of a claimed file always gets a warning.",
    occasions: ["peers", "claim"],
    setting: "agents.peers",
  },
  {
    name: "Subagents",
    about: "Rules and pins for a subagent.",
    occasions: ["subagent"],
    setting: "agents.subagents",
  },
  {
    name: "Failures",
    about: "What fixed an error before.",
    occasions: ["failure"],
    setting: "agents.failures",
  },
  {
    name: "Files",
    about: "A sentence of a file's past, when it is read.",
    occasions: ["file"],
    setting: "agents.files",
  },
];
/** @type {Cue} */
const OTHER = { name: "Other", about: "Given for another reason.", occasions: [] };

/**
 * Like all else here, the tools count once for each time that they enter a context.
 * @param {Cost} cost @param {number} toolTokens
 */
export function spending({ cues: spent = [] }, toolTokens) {
  const tools = spent
    .filter((each) => each.occasion === "start")
    .map((each) => ({ ...each, tokens: each.injections * toolTokens }));
  const byCue = Map.groupBy(
    spent,
    ({ occasion }) => CUES.find((cue) => cue.occasions.includes(occasion)) ?? OTHER,
  ).set(TOOLS, tools);
  return [...CUES, TOOLS, ...(byCue.has(OTHER) ? [OTHER] : [])].map((cue, colour) => {
    const [amounts, times] = [new Map(), new Map()];
    for (const { day, tokens, injections } of byCue.get(cue) ?? []) {
      amounts.set(day, (amounts.get(day) ?? 0) + tokens);
      if (tokens) times.set(day, (times.get(day) ?? 0) + injections);
    }
    return { cue, name: cue.name, colour, amounts, times };
  });
}

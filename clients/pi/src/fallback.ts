/** What the model is told without a daemon. */

import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { rulesPath } from "../../typescript/src/index.ts";
import { mayBeMarked } from "./markers.ts";
import { explain, type User } from "./user.ts";

export const UNAVAILABLE =
  "[recalld] Memory is unavailable just now, which does not mean that it is empty. " +
  "Go on without it, and tell the user if the task depends on it.";
export const AVAILABLE_AGAIN = "[recalld] Memory is available again.";

const RULES_CHARS_MAX = 32_000;
const COMMENT = /^[^\S\r\n]*<!--[\s\S]*?(?:-->|(?![\s\S]))/gm;
const MARKS = /\\?\[(?:[mh]\\?_[\w-]+|p=\d+)\\?\] */g;
const PRIORITY = /\[p=(\d+)\\?\]/;
const OWN_TAG = /<(?=\s*\/?\s*recalld)/gi;

/** Whether the settings may raise the level of unmarked text. Only the daemon can tell. */
export async function allIsClassified(): Promise<boolean> {
  if (process.env.RECALLD_PRIVACY_DEFAULT_CLASSIFICATION) return true;
  try {
    const settings = await readFile(join(dirname(rulesPath()), "config.toml"), "utf8");
    return /^[^#\n]*default_classification(?!\W+normal\b)/m.test(settings.replaceAll("\0", ""));
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ENOENT";
  }
}

/** The unclassified rules of MEMORY.md, the highest priorities first, as many as fit. */
export async function rulesFromFile(user: User): Promise<string> {
  if (await allIsClassified()) return "";
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(await readFile(rulesPath()));
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    if (!missing) user.warnOnce(`${rulesPath()} cannot be read: ${explain(error)}`);
    return "";
  }
  // An indented line goes on with the rule above it.
  const found = text
    .replace(COMMENT, "")
    .split(/[\r\n]+(?=\S)/)
    .filter((rule) => !mayBeMarked(rule.replaceAll("\\", "")))
    .sort((one, other) => priorityOf(other) - priorityOf(one));
  let rules = "";
  for (const written of found) {
    const rule = written
      .replace(/^#+\s.*/, "")
      .replace(MARKS, "")
      .replace(OWN_TAG, "&lt;")
      .trim();
    if (rule && rules.length + rule.length <= RULES_CHARS_MAX) rules += `\n${rule}`;
  }
  return rules && `The user's rules, from MEMORY.md:${rules}`;
}

function priorityOf(rule: string): number {
  return Number(PRIORITY.exec(rule)?.[1] ?? 50);
}

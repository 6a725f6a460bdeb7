/** What the model is told without a daemon. */

import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { rulesPath } from "../../typescript/src/index.ts";
import { RECALL } from "./program.ts";
import { explain, type User } from "./user.ts";

export const UNAVAILABLE =
  "[recalld] Memory is unavailable just now, which does not mean that it is empty. " +
  "Go on without it, and tell the user if the task depends on it.";
export const AVAILABLE_AGAIN = "[recalld] Memory is available again.";

const RULES_CHARS_MAX = 32_000;
const TIMEOUT_MS = 10_000;
const OUTPUT_BYTES_MAX = 16 * 2 ** 20;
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
  let found: string[];
  try {
    const options = { timeout: TIMEOUT_MS, maxBuffer: OUTPUT_BYTES_MAX };
    const { stdout } = await promisify(execFile)(RECALL, ["rules", "--offline", "--json"], options);
    found = JSON.parse(stdout);
  } catch (error) {
    user.warnOnce(`The rules in ${rulesPath()} are left out: ${explain(error)}`);
    return "";
  }
  let rules = "";
  for (const rule of found) {
    const line = `\n- ${rule.replace(OWN_TAG, "&lt;")}`;
    if (rules.length + line.length <= RULES_CHARS_MAX) rules += line;
  }
  return rules && `The user's rules, from MEMORY.md:${rules}`;
}

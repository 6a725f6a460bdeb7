import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";

/** The folder that holds the whole store, if `home` or RECALLD_HOME names one. */
export function chosenHome(home?: string): string | undefined {
  const chosen = home || process.env.RECALLD_HOME;
  return chosen ? resolve(chosen.replace(/^~(?=\/|$)/, () => homedir())) : undefined;
}

/** Where the daemon listens: in `home`, RECALLD_HOME or the XDG data folder. */
export function socketPath(home?: string): string {
  return join(chosenHome(home) ?? xdg("XDG_DATA_HOME", ".local/share"), "recalld.sock");
}

/** MEMORY.md, which has the rules when no daemon answers. */
export function rulesPath(home?: string): string {
  return join(chosenHome(home) ?? xdg("XDG_CONFIG_HOME", ".config"), "MEMORY.md");
}

function xdg(variable: string, usual: string): string {
  const base = process.env[variable] ?? "";
  return join(isAbsolute(base) ? base : join(homedir(), usual), "recalld");
}

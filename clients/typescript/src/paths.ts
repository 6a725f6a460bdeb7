import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";

/** The folder that holds the whole store, if `home` or RECALLD_HOME names one. */
export function chosenHome(home?: string): string | undefined {
  const chosen = home || process.env.RECALLD_HOME;
  return chosen ? resolve(chosen.replace(/^~(?=\/|$)/, () => homedir())) : undefined;
}

/** Where the daemon listens: in `home`, RECALLD_HOME or the XDG data folder. */
export function socketPath(home?: string): string {
  const xdg = process.env.XDG_DATA_HOME ?? "";
  const data = isAbsolute(xdg) ? xdg : join(homedir(), ".local", "share");
  return join(chosenHome(home) ?? join(data, "recalld"), "recalld.sock");
}

/** The section [pi] of the daemon's configuration. */

import type { Configuration } from "../../typescript/src/index.ts";
import { readSwitch } from "./launch.ts";

export interface Settings {
  enabled: boolean;
  debug: boolean;
  role: "user" | "assistant";
  display: boolean;
  persist: boolean;
  status_healthy: string;
  status_unhealthy: string;
  timeout_ms: number;
  planner: "off" | "observer" | "managed";
  compaction: "auto" | "recalld" | "pi";
  jobs: boolean;
}

/** What holds until the daemon has answered. */
export function provisionalSettings(): Settings {
  const timeoutMs = Number(process.env.RECALLD_PI_TIMEOUT_MS);
  return {
    enabled: true,
    debug: readSwitch(process.env.RECALLD_PI_DEBUG ?? "") ?? false,
    role: "user",
    display: false,
    persist: true,
    status_healthy: "memory ✓",
    status_unhealthy: "memory ✗",
    timeout_ms: timeoutMs > 0 ? timeoutMs : 2000,
    planner: "observer",
    compaction: "auto",
    jobs: true,
  };
}

export function settingsIn({ settings }: Configuration): Settings {
  const own = settings.filter(({ key }) => key.startsWith("pi."));
  const values = own.map(({ key, value }) => [key.slice("pi.".length), value]);
  return { ...provisionalSettings(), ...Object.fromEntries(values) };
}

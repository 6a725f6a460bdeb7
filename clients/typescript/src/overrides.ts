import { OVERRIDE_PREFIXES } from "./protocol.ts";

/** The variables that set something for this launch alone, to be sent as `overrides`. */
export function launchOverrides(): Record<string, string> {
  const overrides: Record<string, string> = {};
  for (const [name, value = ""] of Object.entries(process.env)) {
    if (OVERRIDE_PREFIXES.some((prefix) => name.startsWith(prefix))) overrides[name] = value;
  }
  return overrides;
}

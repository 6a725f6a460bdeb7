export { type CallOptions, Client, type ClientOptions } from "./client.ts";
export { RecallError } from "./errors.ts";
export { launchOverrides } from "./overrides.ts";
export { rulesPath, socketPath } from "./paths.ts";
export type * from "./protocol.ts";
export { OFFERED_TOOLS, TOOLS } from "./protocol.ts";
export type { Method, Params, Result } from "./requests.ts";

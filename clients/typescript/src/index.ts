export { type CallOptions, Client, type ClientOptions } from "./client.ts";
export { type ErrorKind, RecallError } from "./errors.ts";
export { socketPath } from "./paths.ts";
export type * from "./protocol.ts";
export { OVERRIDE_PREFIXES, TOOLS } from "./protocol.ts";
export type { Method, Params, Result } from "./requests.ts";

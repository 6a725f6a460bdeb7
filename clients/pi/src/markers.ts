/** What can be known of classified text without a daemon. Pure. */

const PLACEHOLDER = "[withheld for privacy]";
const MARKER = /\[(\/?)(?:recalld|ds4): ?(normal|internal|sensitive|local)(?:[-_ ]?only)?\]/giu;

/** Broader than a marker, so that nothing the daemon would mask is kept from it. */
export function mayBeMarked(text: string): boolean {
  return /\[\/?(?:recalld|ds4):/iu.test(text);
}

/** Without all from the first marker to the last. One that has no partner reaches the text's end. */
export function withheld(text: string): string {
  const open: string[] = [];
  let [start, end] = [text.length, 0];
  for (const { 0: marker, 1: closes, 2: name = "", index } of text.matchAll(MARKER)) {
    const partner = open.indexOf(name.toLowerCase());
    if (!closes) open.push(name.toLowerCase());
    else if (partner >= 0) open.splice(partner, 1);
    else start = 0;
    [start, end] = [Math.min(start, index), index + marker.length];
  }
  if (!end) return text;
  return text.slice(0, start) + PLACEHOLDER + (open.length > 0 ? "" : text.slice(end));
}

/** A copy with each text changed, keys too. Bytes, signals and other instances stay as they are. */
export function mapTexts<T>(value: T, change: (text: string) => string): T {
  if (typeof value === "string") return change(value) as T;
  if (Array.isArray(value)) return value.map((each) => mapTexts(each, change)) as T;
  if (typeof value !== "object" || value === null) return value;
  const parent = Object.getPrototypeOf(value);
  if (parent && Object.getPrototypeOf(parent)) return value;
  const pairs = Object.entries(value).map(([key, each]) => [change(key), mapTexts(each, change)]);
  return Object.fromEntries(pairs);
}

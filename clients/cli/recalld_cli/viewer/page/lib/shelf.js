// Small values in the browser's storage. Only the latest are kept, so that it never fills.

/** @param {string} name @param {number} size */
export function shelf(name, size) {
  /** @returns {Map<string, any>} */
  const read = () => new Map(JSON.parse(localStorage.getItem(name) ?? "[]"));
  const write = (/** @type {unknown} */ all) => localStorage.setItem(name, JSON.stringify(all));
  return {
    /** @param {string} key */
    get: (key) => read().get(key),
    /** `undefined` removes it. @param {string} key @param {unknown} value */
    set(key, value) {
      const all = read();
      all.delete(key);
      if (value !== undefined) all.set(key, value);
      write([...all].slice(-size));
    },
    /** @param {(key: string, value: any) => boolean} unwanted */
    drop: (unwanted) => write([...read()].filter(([key, value]) => !unwanted(key, value))),
  };
}

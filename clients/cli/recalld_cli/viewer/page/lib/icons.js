const PATHS = {
  home: "M4 11l8-7l8 7v9h-5.5v-6h-5v6H4z",
  lessons: "M9.5 21h5M9 17.5c0-3.5-3-4-3-8.5a6 6 0 0 1 12 0c0 4.5-3 5-3 8.5z",
  cost: "M4 12a8 8 0 1 0 16 0a8 8 0 1 0-16 0M12 4v8l6 5",
  machines: "M5 5.5h14V16H5zM2.5 19.5h19",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  commit: "M8.5 12a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0M3 12h5.5M15.5 12H21",
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l4.5 4.5",
  memories: "M6 4h12v17l-6-4.5L6 21z",
  live: "M2.5 12h4l3-7.5l5 15l3-7.5h4",
  context: "M4 20h16M7 16v-5M12 16V5M17 16V8",
  theme: "M4 12a8 8 0 1 0 16 0a8 8 0 1 0-16 0M12 4v16M12 9l5-3M12 14l7.5-4.5M12 19l7.5-4.5",
  keys: "M3 6h18v12H3zM7 10h.01M11 10h.01M15 10h2M8 14.5h8",
  plus: "M12 5v14M5 12h14",
  useful: "M5 12.5l4.5 4.5L19 7.5",
  irrelevant: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  branch: "M7 4v16M7 15c0-5 10-2 10-9",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  const path = document.createElementNS(svg.namespaceURI, "path");
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}

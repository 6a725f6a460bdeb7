/** Where the `recall` command is. Setup works without it on PATH, and so must this. */

import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

// A wheel puts this file in PREFIX/lib/pythonX.Y/site-packages/recalld_node/pi/src.
const INSTALLED = fileURLToPath(new URL("../../../../../../bin/recall", import.meta.url));
const FROM_WHEEL = import.meta.url.includes("/recalld_node/");

/** That of this installation. From a checkout, the one on PATH. */
export const RECALL = FROM_WHEEL && existsSync(INSTALLED) ? INSTALLED : "recall";

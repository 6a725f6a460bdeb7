/** Whether this launch has the extension, which must be known without a daemon. */

export function launchSwitch(): boolean | undefined {
  return readSwitch(process.env.RECALLD_PI_ENABLED ?? process.env.RECALLD_PI ?? "");
}

export function readSwitch(text: string): boolean | undefined {
  if (/^(0|off|false|no)$/i.test(text)) return false;
  return /^(1|on|true|yes)$/i.test(text) ? true : undefined;
}

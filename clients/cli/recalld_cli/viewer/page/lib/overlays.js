// Dialogs and toasts.

/** @import { Child } from "./dom.js" */
import { fill, h } from "./dom.js";
import { button, problem } from "./parts.js";

const TOAST_MS = 10_000;

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} message @param {() => Promise<unknown>} [undo] */
export function toast(message, undo) {
  const undone = () => {
    element.remove();
    undo?.().then(() => toast("Undone."), complain);
  };
  const offer = undo && button("Undo", undone, { class: "link", "data-shortcut": "u" });
  const element = h("div", "toast", message, offer);
  flash(element);
}

/** @param {unknown} error */
export function complain(error) {
  flash(problem(error));
}

/** @param {HTMLElement} element */
function flash(element) {
  fill(toasts, element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/**
 * If `submit` fails, the dialog stays as it was typed, and `explain` says why.
 * @param {string} title
 * @param {Child[]} body
 * @param {{label: string, danger?: boolean, submit(): Promise<unknown>, explain?(error: unknown): Child}} [action]
 */
export function dialog(title, body, action) {
  const trouble = h("div");
  const confirm =
    action && h("button", { class: action.danger ? "danger solid" : "primary" }, action.label);

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (!action || dismiss.disabled) return;
    // What has been sent cannot be called back.
    dismiss.disabled = true;
    form.ariaBusy = "true";
    try {
      await action.submit();
      element.close();
    } catch (error) {
      fill(trouble, (action.explain ?? problem)(error));
    } finally {
      dismiss.disabled = false;
      form.ariaBusy = "false";
    }
  }

  /** @param {KeyboardEvent} event */
  function keydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  }

  const dismiss = button(action ? "Cancel" : "Close", () => element.close());
  const footer = h("footer", "actions", dismiss, confirm);
  const form = h("form", { submit, keydown }, h("h2", {}, title), body, trouble, footer);
  const element = h("dialog", { "aria-label": title, close: () => element.remove() }, form);
  document.body.append(element);
  element.showModal();
}

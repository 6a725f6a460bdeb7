// Dialogs and toasts.

/** @import { Child } from "./dom.js" */
import { fill, h } from "./dom.js";
import { keepTyped } from "./drafts.js";
import { button, problem } from "./parts.js";

const TOAST_MS = 10_000;

export const toasts = h("div", { class: "toasts", role: "status" });

/** `undo` may give the words for what it did.
 * @param {string} message @param {() => Promise<unknown>} [undo] */
export function toast(message, undo) {
  const undone = () => {
    element.remove();
    return undo?.().then((said) => toast(typeof said === "string" ? said : "Undone."), complain);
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
 * If `submit` fails, the dialog stays as it was typed, and `explain` says why. With `draft`, which
 * names what is being written, the typed text is kept until it is submitted or discarded.
 * @param {string} title
 * @param {Child[]} body
 * @param {{label: string, danger?: boolean, draft?: string, submit(): Promise<unknown>, explain?(error: unknown): Child | Promise<Child>}} [action]
 */
export function dialog(title, body, action) {
  const trouble = h("div");
  // The second click of the one that opened the dialog must not confirm it.
  const click = (/** @type {MouseEvent} */ event) => event.detail > 1 && event.preventDefault();
  const confirm =
    action &&
    h("button", { class: action.danger ? "danger solid" : "primary", click }, action.label);

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (!action || dismiss.disabled) return;
    // What has been sent cannot be called back.
    dismiss.disabled = true;
    form.ariaBusy = "true";
    try {
      await action.submit();
      draft?.done();
      element.close();
    } catch (error) {
      fill(trouble, await Promise.resolve((action.explain ?? problem)(error)).catch(problem));
      trouble.scrollIntoView({ block: "nearest" });
    } finally {
      dismiss.disabled = false;
      form.ariaBusy = "false";
    }
  }

  /** @param {KeyboardEvent} event */
  function keydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  }

  const dismiss = button(action ? "Cancel" : "Close", () => element.close(), {
    autofocus: !action || action.danger,
  });
  const footer = h("footer", "actions", dismiss, confirm);
  const form = h("form", { submit, keydown }, h("h2", {}, title), body, trouble, footer);
  const draft = action?.draft ? keepTyped(form, action.draft) : null;
  trouble.before(draft?.notice ?? "");

  function close() {
    element.remove();
    if (draft?.isKept()) toast("What you typed is kept for when you open this again.");
  }

  const cancel = (/** @type {Event} */ event) => dismiss.disabled && event.preventDefault();
  const element = h(
    "dialog",
    { "aria-label": title, class: action && "asking", close, cancel },
    form,
  );
  document.body.append(element);
  element.showModal();
}

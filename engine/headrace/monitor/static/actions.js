// Commands: asking first, running one at a time, and saying how it went.
import { h, mount } from "./dom.js";

export const refresh = () => dispatchEvent(new Event("refresh"));
export const redraw = () => dispatchEvent(new Event("redraw"));

export function toast(text, kind = "success") {
  const shelf = document.getElementById("toasts");
  const dismiss = h("button.plain", { "aria-label": "Dismiss", onclick: () => note.remove() }, "✕");
  const note = mount(h("div.toast", { class: kind }, h("span", {}, text), dismiss));
  shelf.replaceChildren(note);
  if (kind === "success") setTimeout(() => note.remove(), 5_000);
}

/** An event handler that runs `command`, and shows the text that it returns or the error that it throws. */
export function act(command) {
  return async (event) => {
    event.preventDefault();
    const control = event.currentTarget;
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      const outcome = await command(control);
      if (outcome) toast(outcome);
    } catch (error) {
      toast(error.message, "error");
    }
    control.ariaBusy = null;
    refresh();
  };
}

export const button = (text, command, kind) => h("button", { type: "button", class: kind, onclick: act(command) }, text);

/** Resolves to the fields of `content`, or to null if the person backs out. */
export function ask(title, content, verb, kind = "primary") {
  return new Promise((resolve) => {
    const close = (answer) => {
      dialog.close();
      dialog.remove();
      resolve(answer);
    };
    const onsubmit = (event) => {
      event.preventDefault();
      close(Object.fromEntries(new FormData(event.target)));
    };
    const dialog = mount(h("dialog", { "aria-label": title, oncancel: () => close(null) },
      h("form.stack", { onsubmit }, h("h2", {}, title), content,
        h("div.actions", {}, h("button", { type: "button", onclick: () => close(null) }, "Back"), h("button", { class: kind }, verb)))));
    document.body.append(dialog);
    dialog.showModal();
  });
}

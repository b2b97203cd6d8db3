// What surrounds the pages: the top bar, and the sign-in form.
import { ask } from "./actions.js";
import { current, go, link } from "./address.js";
import { h } from "./dom.js";
import { field, select, shortName } from "./parts.js";

export const SECTIONS = [
  { name: "processes", title: "Processes", resource: "processdefinitions" },
  { name: "instances", title: "Instances", resource: "processinstances" },
  { name: "tasks", title: "Tasks", resource: "tasks" },
  { name: "incidents", title: "Incidents", resource: "incidents" },
];
const OTHER = " other";
const brand = () => h("span.brand", {}, h("img", { src: "monitor/logo.svg", alt: "", width: 26, height: 26 }), "Headrace");

function namespaceChooser(session) {
  const { section, ns } = current();
  const names = new Set([...session.namespaces.map((it) => it.name), ns].filter(Boolean));
  const onchange = async ({ target }) => {
    let chosen = target.value;
    if (chosen === OTHER) {
      target.value = ns;
      const name = h("input", { name: "ns", required: true, pattern: "[!-~]+" });
      chosen = (await ask("Go to a namespace", field("Name", name), "Go"))?.ns;
    }
    if (chosen !== undefined) go(link(section, { ns: chosen }));
  };
  const all = session.everywhere.length || !ns ? [["", "All namespaces"]] : [];
  return select({ "aria-label": "Namespace", value: ns, onchange }, [...all, ...[...names].map((it) => [it, it]), [OTHER, "Other…"]]);
}

export function topBar(session, signOut) {
  return h("header", {},
    h("button.skip", { onclick: () => document.querySelector("h1")?.focus() }, "Skip to content"),
    brand(),
    h("nav.sections", { "aria-label": "Sections" }, SECTIONS.map(({ name, title }) =>
      h("a", { href: link(name), "aria-current": name === current().section && "page" }, title))),
    namespaceChooser(session),
    !session.anonymous && [
      h("span.user", { title: session.name }, shortName(session.name)),
      h("button.plain", { onclick: signOut }, "Sign out"),
    ]);
}

export function signInForm(problem, signIn) {
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(event.target.elements.token.value);
  };
  return h("main.sign-in", {}, h("form.card.stack", { onsubmit },
    brand(),
    h("h1", {}, "Sign in"),
    h("p.muted", {}, "Paste a Kubernetes token. Only this tab keeps it."),
    h("pre", {}, "kubectl create token ACCOUNT --audience headrace"),
    field("Token", h("input", { name: "token", type: "password", required: true, autocomplete: "off", "data-focus": "token" })),
    problem && h("p.problem", { role: "alert" }, problem),
    h("button.primary", {}, "Sign in")));
}

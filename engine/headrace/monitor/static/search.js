import { changed, go, link } from "./address.js";
import { search } from "./api.js";
import { h } from "./dom.js";
import { ago, duration, empty, failure, field, filterNote, heading, instanceLink, pager, row, select, status, table } from "./parts.js";
import { typedValue } from "./values.js";

const SIZE = 25;
const STATUSES = [["", "Any"], ["ACTIVE", "Running"], ["COMPLETED", "Completed"], ["CANCELLED", "Cancelled"]];
const INSTANCE_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export const instanceTable = (instances) =>
  table(["Business key", "Status", "Process", "Namespace", "At", "Started", "Duration"], instances.map((it) =>
    row(it.id, instanceLink(it.id, it.businessKey), status(it), it.processDefinitionKey, it.tenantId,
      h("span.muted", {}, Object.keys(it.activeNodes).join(", ") || it.endNode), ago(it.startedAt), duration(it.startedAt, it.endedAt))));

// The address holds instants, so that a link means the same in every time zone.
const toInstant = (local) => local && new Date(local).toISOString();
function toLocal(instant) {
  const moment = new Date(instant);
  return isNaN(moment) ? "" : new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function criteria(query) {
  const [, name, value] = query.variable?.match(/^([^=]*)(?:=(.*))?$/s) ?? [];
  return {
    businessKey: query.key,
    processDefinitionKeys: query.process && [query.process],
    processDefinitionId: query.definition,
    statuses: query.status && [query.status],
    activeNodeId: query.node,
    parentInstanceId: query.parent,
    startedAfter: query.after,
    startedBefore: query.before,
    ...(name && (value === undefined ? { variablesExist: [name] } : { variables: { [name]: typedValue(value) } })),
  };
}

function filters(query) {
  const onsubmit = (event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(event.target));
    go(changed({ ...fields, after: toInstant(fields.after), before: toInstant(fields.before), page: null }));
  };
  const text = (name, placeholder) => h("input", { name, placeholder, value: query[name], autocomplete: "off" });
  const moment = (name) => h("input", { name, type: "datetime-local", value: toLocal(query[name]) });
  return h("form.filters.card", { role: "search", onsubmit, onreset: () => go(link("instances")) },
    field("Business key", text("key", "Exact match")),
    field("Process", text("process", "Key")),
    field("Status", select({ name: "status", value: query.status ?? "" }, STATUSES)),
    field("Waiting at", text("node", "Node id")),
    field("Variable", text("variable", "name=value")),
    field("Started after", moment("after")),
    field("Started before", moment("before")),
    h("div.actions", {}, h("button.primary", {}, "Search"), h("button", { type: "reset" }, "Clear")));
}

export function searchPage({ ns, query, page }) {
  const top = () => [
    heading("Instances"),
    filters(query),
    query.definition && filterNote("Only one version of a process is shown.", { definition: null }),
    query.parent && filterNote("Only the children of one instance are shown.", { parent: null }),
  ];
  const hint = INSTANCE_ID.test(query.key) ? instanceLink(query.key, "Open the instance with this id") : "Remove a filter, or choose another namespace.";
  return {
    title: "Instances",
    load: () => search(ns, { ...criteria(query), page, size: SIZE }),
    failed: (error) => [top(), h("div.card", {}, failure(error))],
    view: ({ content, totalElements }) => [
      top(),
      h("div.card", {}, content.length ? instanceTable(content) : empty("No instances match", hint), pager(page, SIZE, totalElements)),
    ],
  };
}

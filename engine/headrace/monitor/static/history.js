// An instance's events, as a path on the diagram and as a timeline.
import { h } from "./dom.js";
import { duration, sentence } from "./parts.js";

export const MARKS = {
  success: ["✓", "Succeeded"],
  interrupted: ["↯", "Interrupted"],
  error: ["✕", "Error"],
  waiting: ["●", "Waiting"],
};
const FOLLOW_ALL_FLOWS = ["PARALLEL_GATEWAY", "BOUNDARY_ERROR_HANDLER"];

export function showPath(diagram, events, { instance, incidents }, nameOf) {
  const [states, left, chosen] = [new Map(), new Set(), new Set()];
  for (const { eventType, payload } of events) {
    if (eventType === "GATEWAY_ANSWER_RESOLVED") chosen.add(JSON.stringify([payload.gatewayNodeId, payload.targetNodeId]));
    if (eventType !== "FLOW_NODE_FINISHED") continue;
    states.set(payload.flowNodeDefinitionId, payload.nodeExecutionStatus.toLowerCase());
    if (payload.nodeExecutionStatus === "SUCCESS") left.add(payload.flowNodeDefinitionId);
  }
  const wasTaken = ({ source, target, index, type }) => type === "EXCLUSIVE_GATEWAY"
    ? chosen.has(JSON.stringify([source, target]))
    : left.has(source) && (index === 0 || FOLLOW_ALL_FLOWS.includes(type));
  for (const node of Object.keys(instance.activeNodes)) states.set(node, "waiting");
  for (const it of incidents) if (it.status === "OPEN") states.set(it.taskDefinitionId, "error");
  diagram.trace(states, wasTaken);
  diagram.badge([...states].map(([node, kind]) => ({ node, kind, text: MARKS[kind][0], label: `${nameOf(node)}: ${MARKS[kind][1]}` })));
}

/** Gives [kind, what happened, details]. */
function describe({ eventType, payload: it }, nameOf) {
  const node = nameOf(it.flowNodeDefinitionId ?? it.taskDefinitionId ?? it.gatewayNodeId);
  switch (eventType) {
    case "PROCESS_INSTANCE_STARTED": return ["neutral", "Instance started"];
    case "PROCESS_INSTANCE_FINISHED": return ["neutral", `Instance ${it.status.toLowerCase()}`, it.reason ?? it.outcome];
    case "GATEWAY_ANSWER_RESOLVED": return ["neutral", `${node} chose ${nameOf(it.targetNodeId)}`, it.resolvedAnswer && `Answer: ${it.resolvedAnswer}`];
    case "EXTERNAL_TASK_CLAIMED": return ["neutral", `${node} claimed`, `Assigned to ${it.assignee}`];
    case "EXTERNAL_TASK_UNCLAIMED": return ["neutral", `${node} released`];
    case "EXTERNAL_TASK_COMPLETED": return ["neutral", `${node} completed`, it.errorCode && `Business error ${it.errorCode}`];
    case "RETRY_SCHEDULED": return ["neutral", `${node} will be retried`, new Date(it.nextDueDate).toLocaleString()];
    case "INCIDENT_CREATED": return ["error", `Incident at ${node}`, it.message];
    case "INCIDENT_RESOLVED": return ["neutral", `Incident at ${node} retried`];
    case "PROCESS_VARIABLE_CHANGED": return ["neutral", `Variable ${it.name} ${it.removed ? "removed" : "set"}`];
    case "TIMER_FIRED": return ["neutral", `${node} fired`];
    case "FLOW_NODE_FINISHED":
      if (it.nodeExecutionStatus === "ERROR") return ["error", `${node} failed`, it.errorMessage];
      if (it.nodeExecutionStatus === "INTERRUPTED") return ["interrupted", `${node} interrupted by ${nameOf(it.interruptedByNodeDefinitionId)}`];
      return ["success", node, it.startedAt && it.startedAt !== it.finishedAt && duration(it.startedAt, it.finishedAt)];
    default: return ["neutral", sentence(eventType)];
  }
}

export const timeline = (events, nameOf) => h("ol.timeline", {}, events.map((event) => {
  const [kind, what, details] = describe(event, nameOf);
  const actor = event.actorId && event.actorId !== "__KIKWIFLOW_SYSTEM__" && `by ${event.actorId}`;
  const moment = new Date(event.timestamp).toLocaleString(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" });
  return h("li", { key: event.sequence },
    h("span.sign", { class: kind, role: "img", "aria-label": MARKS[kind]?.[1] ?? "Event" }, MARKS[kind]?.[0] ?? "•"),
    h("div", {}, what, " ", h("span.muted", {}, [details, actor].filter(Boolean).join(" · "))),
    h("time.muted", { datetime: event.timestamp, title: event.timestamp }, moment));
}));

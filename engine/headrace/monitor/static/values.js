import { parseExactly } from "./api.js";

/** What someone typed as a variable's value: JSON if it is that, otherwise text. */
export function typedValue(text) {
  try {
    return parseExactly(text);
  } catch {
    return text;
  }
}

export function typeName(value) {
  if (value === null) return "null";
  if (JSON.isRawJSON?.(value)) return "number";
  if (Array.isArray(value)) return "list";
  return typeof value === "string" ? "text" : typeof value;
}

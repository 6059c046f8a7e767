/** The ten kinds of state: what each is called, starts as, and says about itself on the canvas. */
import { asText } from "../json/print";
import { asList, asString, Digits, type Json, object } from "../json/value";
import { END, field, typeOf } from "./document";

export const STATE_TYPES = {
  function: { title: "Function", group: "Work", about: "Call a Python function" },
  webhook: { title: "Webhook", group: "Work", about: "Send an HTTP request" },
  circuit: { title: "Circuit", group: "Work", about: "Run another circuit" },
  batch: { title: "Batch", group: "Work", about: "Repeat for each item" },
  branch: { title: "Branch", group: "Flow", about: "Choose by condition" },
  parallel: { title: "Parallel", group: "Flow", about: "Run paths side by side" },
  wait: { title: "Wait", group: "Flow", about: "Pause for a time" },
  pass: { title: "Pass", group: "Flow", about: "Reshape the data" },
  success: { title: "Success", group: "Finish", about: "End the path well" },
  failure: { title: "Failure", group: "Finish", about: "End with an error" },
} as const;

export type StateType = keyof typeof STATE_TYPES;

export const TYPE_NAMES = Object.keys(STATE_TYPES) as StateType[];

export function isStateType(type: string): type is StateType {
  return Object.hasOwn(STATE_TYPES, type);
}

export function handlesErrors(type: string): boolean {
  return ["function", "webhook", "circuit", "parallel", "batch"].includes(type);
}

export function blankState(type: StateType): Json {
  const own: Partial<Record<StateType, Record<string, Json>>> = {
    batch: { collection_variable: "item", bind: object({ type: "function" }) },
    branch: { branches: [object({ condition: "", next: END })] },
    parallel: { paths: [object({ name: "path_1" }), object({ name: "path_2" })] },
    wait: { duration: new Digits("1") },
  };
  const next = STATE_TYPES[type].group === "Finish" ? undefined : END;
  return object({ type, ...own[type], next });
}

/** The function, webhook or circuit that a state or a bind names. */
export function callee(state: Json | undefined): string | undefined {
  return asString(field(state, `${typeOf(state)}_id`) ?? field(state, "url"));
}

export function summary(state: Json | undefined): string {
  const text = (...path: string[]) => asText(field(state, ...path));
  const count = (key: string, noun: string) => {
    const size = asList(field(state, key)).length;
    return `${size} ${noun}${size === 1 ? "" : "s"}`;
  };
  switch (typeOf(state)) {
    case "batch":
      return text("collection_path") || text("source", "file") || text("source", "function_id");
    case "branch":
      return count("branches", "condition");
    case "parallel":
      return count("paths", "path");
    case "wait":
      if (text("until")) return `until ${text("until")}`;
      return text("duration") + (field(state, "duration") instanceof Digits ? " s" : "");
    case "failure":
      return text("error_code") || text("error_message");
    case "pass":
      return text("result_path") && `sets ${text("result_path")}`;
    default:
      return callee(state) ?? "";
  }
}

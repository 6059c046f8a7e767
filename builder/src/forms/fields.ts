/** Every field of every state, in the order that the forms show them. */
import { handlesErrors } from "../circuit/catalogue";

export type Catalogue = "functions" | "generators" | "webhooks" | "circuits";

export type Field = { key: string; label: string; hint?: string } & (
  | {
      kind: "text" | "code" | "number" | "template";
      example?: string;
      nullable?: boolean;
      list?: boolean;
    }
  | { kind: "choice"; options: [value: string, title: string][]; unset?: string }
  | { kind: "pick"; from: Catalogue }
  | { kind: "flag"; standard?: boolean }
);

function typed(kind: "text" | "code" | "number" | "template") {
  return (key: string, label: string, example?: string, hint?: string): Field => {
    return { kind, key, label, example, hint };
  };
}

/** Prose. */
const text = typed("text");
/** A path, expression or identifier. */
const code = typed("code");
/** Stored as a number if it is one, else as text, for a template or a share. */
const number = typed("number");
/** Any JSON, or bare text. */
const template = typed("template");
const pick = (key: string, label: string, from: Catalogue): Field => {
  return { kind: "pick", key, label, from };
};
const flag = (key: string, label: string, hint: string): Field => {
  return { kind: "flag", key, label, hint };
};
const choice = (key: string, label: string, values: string[], unset?: string): Field => {
  return { kind: "choice", key, label, unset, options: values.map((value) => [value, value]) };
};
const timeout = (standard: string, hint?: string) =>
  number("timeout", "Timeout (seconds)", standard, hint);

/** A Map, since the type to look up is whatever the file says. */
const byType = <T>(table: Record<string, T>) => new Map(Object.entries(table));

export const DESCRIPTION = text("description", "Description");

export const CALLEES = byType<Field>({
  function: pick("function_id", "Function", "functions"),
  webhook: pick("webhook_id", "Webhook", "webhooks"),
  circuit: pick("circuit_id", "Circuit", "circuits"),
});

export const REQUEST = [
  code("url", "URL", "https://…", "For a webhook that is not in latchwork.toml."),
  code("path", "Path", "/orders/{{ $.id }}", "Added to the URL."),
  choice("method", "Method", ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"], "Default (POST)"),
  template("headers", "Headers", `{"Authorization": "Bearer {{ secret('KEY') }}"}`),
  template("query", "Query", '{"page": "$.page"}'),
  template("body", "Body", "The payload, as JSON"),
  flag("full_response", "Full response", "The result also has the status code and headers."),
];

const SAFEGUARDS = [
  code("fail_when", "Fail When", "$.status != 'ok'", "A condition over the result."),
  flag("at_most_once", "At most once", "Never repeat a call whose outcome was lost."),
];

/** What a call takes besides its target, whether it is a state or a bind. */
export const CALL_OPTIONS = byType<Field[]>({
  function: [timeout("900", "null for no limit."), ...SAFEGUARDS],
  webhook: [timeout("60", "null for no limit."), ...SAFEGUARDS],
  circuit: [timeout("No limit")],
});

export const PARAMETERS = template(
  "parameters",
  "Parameters",
  '{"id": "$.id"}',
  "What it receives. By default, the input.",
);

export const OWN_FIELDS = byType<Field[]>({
  pass: [template("result", "Result", '{"total": "{{ $.a + $.b }}"}', "By default, the input.")],
  wait: [
    number("duration", "Duration (seconds)", "60", "A number, or a path to one."),
    code(
      "until",
      "Until",
      "2027-06-01T08:00:00Z",
      "In place of a duration: a time with an offset.",
    ),
  ],
  failure: [
    text("error_message", "Error Message"),
    text("reason", "Reason"),
    code("error_code", "Error Code", "FAILURE_STATE"),
  ],
});

export const COLLECTION_PATH = code("collection_path", "Collection Path", "$.items");
export const COLLECTION_VARIABLE = code("collection_variable", "Collection Variable", "item");
export const DEGREE = number("degree", "No. of Jobs", "1");

export function bindType(label: string, unset?: string): Field {
  const options = [...CALLEES].map(([type, { label }]): [string, string] => [type, label]);
  return { kind: "choice", key: "type", label, options, unset };
}

export const BATCH_ITEMS = [
  template("key", "Key", "$.item.id", "Names an item in reports, searches and retries."),
  template("parameters", "Parameters", '{"id": "$.item.id"}', "What each iteration receives."),
  code("where", "Where", "$.item.active == true", "Leaves out the items for which it is false."),
  number("limit", "Limit", "All items"),
  number("chunk_size", "Chunk Size", "One item at a time"),
];

export const BIND_PARAMETERS = template(
  "parameters",
  "Call Parameters",
  undefined,
  "Reshapes what the iteration receives.",
);

export const BATCH_RUNNING: Field[] = [
  {
    kind: "choice",
    key: "pace",
    label: "Pace",
    unset: "Default (waves)",
    options: [
      ["waves", "Waves: when the last wave has ended"],
      ["rolling", "Rolling: as soon as any item ends"],
    ],
  },
  number("max_failures", "Max Failures", "No limit", "A count, or a share such as 1%."),
  flag("background", "In the background", "Go on at once; the batch is an execution of its own."),
];

export function keepResults(standard: boolean): Field {
  const hint = "Put every result in the report. The journal has them either way.";
  return { kind: "flag", key: "keep_results", label: "Keep results", hint, standard };
}

export const BLOCKS = [
  number("block_size", "Block Size", "No blocks", "If one item fails, its whole block is undone."),
  number("block_timeout", "Block Timeout (seconds)", "No limit"),
];

export const FILE_SOURCE = [
  code("file", "File", "data/people.csv", "CSV, TSV, JSON Lines or JSON."),
];
export const FILE_OPTIONS = [
  choice("format", "Format", ["csv", "tsv", "jsonl", "json"], "From the file"),
  code("encoding", "Encoding", "From the file"),
  code("delimiter", "Delimiter", "From the file"),
  number("header_line", "Header Line", "From the file"),
];
export const GENERATOR_SOURCE = [
  pick("function_id", "Generator", "generators"),
  template("parameters", "Generator Parameters", '{"since": "$.since"}'),
];

export function dataFlow(type: string): Field[] {
  const input = code("input_path", "Input Path", "$", "The part of the input that the state sees.");
  const output = code("output_path", "Output Path", "$", "The part that is handed on.");
  if (type === "failure") return [input];
  if (type !== "pass" && !handlesErrors(type)) return [input, output];
  const hint = "Where the result goes in the input. $ replaces it; null drops the result.";
  return [
    input,
    ...(type === "parallel" ? [PARAMETERS] : []),
    template("result_selector", "Result Selector", '{"id": "$.id"}', "Reshapes the result."),
    { kind: "code", key: "result_path", label: "Result Path", example: "$", hint, nullable: true },
    output,
  ];
}

export const CONDITION = code("condition", "Condition", "$.amount > 100");
export const PATH_NAME = code("name", "Path Name");

export const HANDLER = [
  choice("error_type", "Error Type", [
    "any",
    "execution_failure",
    "timeout_error",
    "authorization_failure",
    "data_error",
  ]),
  {
    ...code("error_code", "Error Code", "Any code", 'One, or a list: ["502", "503"].'),
    list: true,
  },
  text("error_message", "Error Message", "Any message"),
];

export const RETRY = [
  number("attempt", "Attempts", "3"),
  number("delay", "Delay (s)", "1"),
  number("step_delay", "Multiplier", "2"),
  number("max_delay", "Max Delay (s)", "None"),
  flag("jitter", "Jitter", ""),
];

export const FALLBACK = [
  code("error_path", "Error Path", "$.error", "Where the error goes in the fallback's input."),
  template("error_selector", "Error Selector", '{"why": "$.message"}'),
];

export const SETTINGS = [
  DESCRIPTION,
  template("key", "Key", "$.period", "A second start with the same key joins the first."),
  number("max_running", "Max Running", "No limit", "Further executions wait in a queue."),
  timeout("No limit"),
  number("max_transitions", "Max Transitions", "100000", "Stops a runaway loop."),
  template(
    "input_schema",
    "Input Schema",
    '{"type": "object"}',
    "JSON Schema. Other input is refused.",
  ),
];

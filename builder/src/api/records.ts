/** The server's answers, as docs/api.md describes them. */
import type { Json } from "../json/value";

export const STATUSES = [
  "queued",
  "running",
  "waiting",
  "success",
  "partial",
  "failure",
  "aborted",
] as const;
export type Status = (typeof STATUSES)[number];
export type ItemStatus = Status | "reverted" | "not_started";

export function hasEnded(status: ItemStatus): boolean {
  return !["queued", "running", "waiting"].includes(status);
}

export interface Problem {
  file: string | null;
  state: string | null;
  field: string | null;
  message: string;
}

export interface Project {
  name: string;
  circuits: string[];
  functions: string[];
  generators: string[];
  webhooks: string[];
  problems: Problem[];
}

export interface CircuitSummary {
  id: string;
  description: string | null;
  problems: Problem[];
}

export interface CircuitFile {
  id: string;
  text: string;
  version: string | null;
}

export interface Counts {
  total: number;
  succeeded: number;
  failed: number;
  reverted?: number;
  not_started?: number;
}

export interface Execution {
  id: string;
  circuit_id: string;
  name: string;
  status: Status;
  input: Json;
  output: Json;
  error: Json;
  started_at: string;
  ended_at: string | null;
  parent_id: string | null;
  retry_of: string | null;
  items: Counts;
  key: Json;
  origin: string;
  wakes_at: string | null;
  retried_by: string | null;
  repaired_by: string | null;
  pruned: boolean;
}

export interface Batch {
  id: string;
  circuit_id: string;
  state: string;
  status: Status;
  running: number;
  items: Counts;
  started_at: string;
  ended_at: string | null;
}

export interface Details {
  batches: Batch[];
  children: Execution[];
  retries: Execution[];
  not_rerun: string[];
}

export interface Item {
  id: string;
  state: string;
  index: number;
  key: Json;
  status: ItemStatus;
  attempts: number;
  input: Json;
  output: Json;
  error: Json;
}

export interface LogEntry {
  /** Added here, so that the line's data can be fetched later. */
  executionId: string;
  position: number;
  time: string;
  frame: string;
  circuit_id: string;
  state: string;
  event:
    | "entered"
    | "called"
    | "waiting"
    | "log"
    | "retrying"
    | "succeeded"
    | "fallback"
    | "failed"
    | "aborted";
  attempt: number;
  item_id: string | null;
  input?: Json;
  parameters?: Json;
  result?: Json;
  output?: Json;
  error?: Json;
  next?: string | null;
  until?: string;
  message?: string;
  delay?: number;
}

export interface Tick {
  time: string;
  outcome: string;
  reason: string | null;
  execution_id: string | null;
  status: Status | null;
  subject: string | null;
}

export interface Schedule {
  name: string;
  circuit_id: string;
  description: string;
  timezone: string;
  on_file: string | null;
  enabled: boolean;
  overlap: string;
  missed: string;
  next_times: string[];
  last_tick: Tick | null;
}

export type Page<Name extends string, Row> = Record<Name, Row[]> & { next: string | number | null };

/** An execution that was given no name has its id for one, which tells a reader nothing. */
export function titleOf({ id, name, circuit_id }: Execution): string {
  return name === id ? circuit_id : name;
}

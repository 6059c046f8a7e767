/** The server's answers. Their types are generated; what is added here is derived from them. */
import type { Json } from "../json/value";
import type { Execution, Item, LogLine } from "./openapi";

export type * from "./openapi";
export { executionStatusValues as STATUSES } from "./openapi";

export type Status = Execution["status"];
export type ItemStatus = Item["status"];

export function hasEnded(status: ItemStatus): boolean {
  return !["queued", "running", "waiting"].includes(status);
}

export interface LogEntry extends LogLine {
  /** Added here, so that the line's data can be fetched later. */
  executionId: string;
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

export type Page<Name extends string, Row> = Record<Name, Row[]> & { next: string | number | null };

/** An execution that was given no name has its id for one, which tells a reader nothing. */
export function titleOf({ id, name, circuit_id }: Execution): string {
  return name === id ? circuit_id : name;
}

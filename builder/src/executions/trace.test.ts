import { expect, test } from "vitest";
import type { LogEntry } from "../api/records";
import { resumedVisit } from "./resumption";
import { visitsOf } from "./trace";

/** Each line is "frame state event". */
const log = (...lines: string[]) =>
  lines.map((line) => {
    const [frame, state, event] = line.split(" ");
    return { frame, state, event } as LogEntry;
  });

test("interleaved paths and a loop's turns are told apart", () => {
  const entries = log("1 A entered", "2 B entered", "1 A succeeded", "2 B retrying", "1 A entered");
  const statuses = (ended: boolean) => visitsOf(entries, ended).map((visit) => visit.status);
  expect(statuses(false)).toEqual(["success", "retrying", "running"]);
  expect(statuses(true)).toEqual(["success", "aborted", "aborted"]);
});

test.each([
  ["fallback", "Pay"],
  ["succeeded", "Tell"],
])(
  "after a failure state, a correction is for the step that a retry goes back to (%s)",
  (event, state) => {
    const entries = log(
      "1 Pay entered",
      `1 Pay ${event}`,
      "1 Tell entered",
      "1 Tell succeeded",
      "1 Stop entered",
      "1 Stop failed",
    );
    const typeAt = (visit: { state: string }) => (visit.state === "Stop" ? "failure" : "function");
    expect(resumedVisit(visitsOf(entries, true), "Stop", typeAt)?.state).toBe(state);
  },
);

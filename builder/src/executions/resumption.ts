import { handlesErrors } from "../circuit/catalogue";
import type { Visit } from "./trace";

/**
 * The visit that a retry takes up again, and so the one whose input a correction changes.
 * That is the failed one, unless it is a `failure` state, which a retry steps back from.
 */
export function resumedVisit(
  visits: Visit[],
  failedState: string,
  typeAt: (visit: Visit) => string,
): Visit | undefined {
  const failed =
    visits.findLast(({ state, status }) => state === failedState && status === "failure") ??
    visits.findLast(({ status }) => status === "aborted");
  if (!failed || typeAt(failed) !== "failure") return failed;
  const path = visits
    .slice(0, visits.indexOf(failed) + 1)
    .filter(({ frame }) => frame === failed.frame);
  return (
    path.findLast(({ status }) => status === "fallback") ??
    path.findLast((visit) => handlesErrors(typeAt(visit))) ??
    path[0]
  );
}

import type { Waiting } from "../api/records";
import { groupBy } from "../groupBy";
import { Notice } from "../ui/notices";
import { fromNow } from "../ui/words";
import { Approval } from "./Approval";

/** The decisions and events that an execution waits for. */
export function Waits({ waits }: { waits: Waiting[] }) {
  const events = groupBy(
    waits.filter(({ kind }) => kind === "event"),
    ({ state }) => state,
  );
  return (
    <>
      {waits.map((wait) => wait.kind === "approval" && <Approval key={wait.id} approval={wait} />)}
      {[...events].map(([state, [{ title, expires_at }, another]]) => (
        <Notice key={state} tone="info">
          <strong>{state}</strong> waits for the event {title}
          {another
            ? ", and for others."
            : expires_at
              ? `, and gives up ${fromNow(expires_at)}.`
              : "."}
        </Notice>
      ))}
    </>
  );
}

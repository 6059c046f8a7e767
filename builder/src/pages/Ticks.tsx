import { useState } from "react";
import { useChange } from "../api/client";
import type { Schedule, Tick } from "../api/records";
import { useMay } from "../api/session";
import { to } from "../routes";
import { NoteDialog } from "../ui/NoteDialog";
import { StatusBadge } from "../ui/StatusBadge";
import { dateAndTime, duration, labelFor, secondsBetween } from "../ui/words";

const TONES: Partial<Record<Tick["outcome"], string>> = {
  refused: "bad",
  gave_up: "bad",
  missed: "warn",
  skipped: "warn",
};

export function TickOutcome({ tick }: { tick: Tick }) {
  const { outcome, status, repaired_by, late, time, started_at } = tick;
  const isSettled = repaired_by || (outcome === "refused" && !tick.open);
  return (
    <span className="marks">
      {outcome === "started" && status ? (
        <StatusBadge status={repaired_by ? "success" : status} />
      ) : (
        <span className={`badge tone-${(!isSettled && TONES[outcome]) || "idle"}`}>
          {labelFor(outcome)}
        </span>
      )}
      {repaired_by && <span className="badge tone-idle">Repaired</span>}
      {late && (
        <span className="badge tone-warn">{duration(secondsBetween(time, started_at))} late</span>
      )}
    </span>
  );
}

interface TicksTableProps {
  label: string;
  ticks: Tick[];
  /** Without it, they are of several schedules, and each names its own. */
  schedule?: Schedule;
}

export function TicksTable({ label, ticks, schedule }: TicksTableProps) {
  const [dismissing, setDismissing] = useState<Tick>();
  const [isOperator, change] = [useMay("operator"), useChange()];
  return (
    <>
      <table className="list" aria-label={label}>
        <thead>
          <tr>
            <th className="w-huge">Tick</th>
            <th className="w-large">Outcome</th>
            <th>Details</th>
          </tr>
        </thead>
        <tbody>
          {ticks.map((tick) => (
            <tr key={`${tick.schedule} ${tick.number}`}>
              <td>
                {!schedule && (
                  <div>
                    <a href={to.schedules(tick.schedule)}>{tick.schedule}</a>
                  </div>
                )}
                {dateAndTime(tick.time, schedule?.timezone)}
              </td>
              <td>
                <TickOutcome tick={tick} />
              </td>
              <td className="whole">
                <div className="actions">
                  <TickDetails tick={tick} ofRetries={!!schedule?.retries} />
                  {tick.open && isOperator && (
                    <button onClick={() => setDismissing(tick)}>Dismiss</button>
                  )}
                </div>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {dismissing && (
        <NoteDialog
          title={`Dismiss this tick of ${dismissing.schedule}?`}
          label="Dismiss"
          run={(note) =>
            change(["schedules", dismissing.schedule, "ticks", `${dismissing.number}`, "dismiss"], {
              note,
            })
          }
          onClose={() => setDismissing(undefined)}
        >
          <p>Nothing is started for it, and it leaves the list of things to do.</p>
        </NoteDialog>
      )}
    </>
  );
}

/** A tick's subject is a file, or else the execution that a retry schedule took up. */
function TickDetails({ tick, ofRetries }: { tick: Tick; ofRetries: boolean }) {
  const { execution_id, subject, reason, by } = tick;
  const runId = execution_id ?? (ofRetries ? subject : null);
  const remarks = [subject && !ofRetries && `For ${subject}`, by && `By ${by}`, reason];
  return (
    <div className="grow">
      {runId && <a href={to.execution(runId)}>Open the run</a>}
      <div className="hint">{remarks.filter(Boolean).join(" · ")}</div>
    </div>
  );
}

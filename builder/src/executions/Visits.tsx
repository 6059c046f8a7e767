import { ChevronLeft, ChevronRight, X } from "lucide-react";
import { useMemo, useState } from "react";
import type { LogEntry } from "../api/records";
import { IconButton } from "../ui/controls";
import { DataView } from "../ui/DataView";
import { ErrorNotice, Notice } from "../ui/notices";
import { StatusBadge } from "../ui/StatusBadge";
import { count, dateAndTime, duration, secondsBetween, timeOfDay } from "../ui/words";
import { errorPart, Failure } from "./Failure";
import { lastEntry, logged, type Trace, type Visit, visitsOf } from "./trace";
import { type Log, useWholeEntry } from "./useLog";

const DEEPEST_INDENT = 6;
const STEPS_AT_EACH_END = 200;

function timeSpent({ entries }: Visit): string {
  return duration(secondsBetween(entries[0]?.time ?? "", entries.at(-1)?.time));
}

function attempts({ entries }: Visit): string {
  return count(Math.max(1, ...entries.map((entry) => entry.attempt)), "attempt");
}

function remark(entry: LogEntry): string | undefined {
  if (entry.event === "log") return entry.message;
  if (entry.event === "waiting" && entry.until) return `Waits until ${dateAndTime(entry.until)}`;
  if (entry.event !== "retrying") return undefined;
  const cause = errorPart(entry.error, "message");
  return `Attempt ${entry.attempt} failed, next in ${duration(entry.delay ?? 0)}: ${cause}`;
}

function VisitDetails({ visit }: { visit: Visit }) {
  const remarks = visit.entries.filter(remark);
  const error = ["failure", "fallback"].includes(visit.status) ? logged(visit, "error") : undefined;
  const entered = useWholeEntry(lastEntry(visit, "entered"));
  const called = useWholeEntry(lastEntry(visit, "called"));
  const succeeded = useWholeEntry(lastEntry(visit, "succeeded"));
  return (
    <>
      <ErrorNotice error={entered.error ?? called.error ?? succeeded.error} />
      <Failure error={error} />
      {remarks.length > 0 && (
        <ol className="remarks" aria-label="Attempts and log">
          {remarks.map((entry) => (
            <li key={entry.position}>
              <time>{timeOfDay(entry.time)}</time>
              <span className="wrapped">{remark(entry)}</span>
            </li>
          ))}
        </ol>
      )}
      <DataView title="Input" value={entered.whole?.input} />
      <DataView title="Parameters" value={called.whole?.parameters} />
      <DataView title="Result" value={succeeded.whole?.result} />
      <DataView title="Output" value={succeeded.whole?.output} />
      <DataView title="Error" value={error} />
    </>
  );
}

interface StateVisitsProps {
  name: string;
  trace: Trace;
  onClose: () => void;
}

/** What one state did, a visit at a time. */
export function StateVisits({ name, trace, onClose }: StateVisitsProps) {
  const visits = trace.visits.get(name) ?? [];
  const [chosen, choose] = useState<number>();
  const index = chosen ?? visits.length - 1;
  const visit = visits[index];
  return (
    <>
      <header className="side-head">
        <h2 className="clip">{name}</h2>
        <IconButton icon={X} label="Close the state" onClick={onClose} />
      </header>
      <div className="stack padded">
        {!visit && <p className="hint">This execution has not entered this state.</p>}
        {visits.length > 1 && (
          <nav className="pager" aria-label="Visits">
            <IconButton
              icon={ChevronLeft}
              label="Earlier visit"
              disabled={!index}
              onClick={() => choose(index - 1)}
            />
            Visit {(index + 1).toLocaleString("en")} of {visits.length.toLocaleString("en")}
            <IconButton
              icon={ChevronRight}
              label="Later visit"
              disabled={index === visits.length - 1}
              onClick={() => choose(index + 1)}
            />
          </nav>
        )}
        {visit && (
          <>
            <div className="actions">
              <StatusBadge status={visit.status} />
              <span className="hint">
                {attempts(visit)} · {timeSpent(visit)}
              </span>
            </div>
            <VisitDetails visit={visit} />
          </>
        )}
      </div>
    </>
  );
}

export function LogNotice({ log }: { log: Log }) {
  if (log.behind && !log.readMore)
    return (
      <Notice tone="info">Reading the history: {count(log.entries.length, "line")} so far.</Notice>
    );
  if (!log.readMore) return <ErrorNotice error={log.error} />;
  return (
    <Notice tone="info">
      <div className="actions">
        This shows only the first {count(log.entries.length, "line")} of the history.
        <button onClick={log.readMore}>Read more</button>
      </div>
    </Notice>
  );
}

/** Every visit in order, each opening to its data. */
export function Steps({ log }: { log: Log }) {
  const visits = useMemo(() => visitsOf(log.entries, log.complete), [log.entries, log.complete]);
  const [atEachEnd, setAtEachEnd] = useState(STEPS_AT_EACH_END);
  const between = Math.max(0, visits.length - 2 * atEachEnd);
  const frames = new Set(visits.map(({ frame }) => frame));
  const depthOf = (frame: string) =>
    frame
      .split(".")
      .filter((_, length, steps) => frame && frames.has(steps.slice(0, length).join("."))).length;
  const step = (visit: Visit) => (
    <Step key={visit.entries[0]?.position} visit={visit} depth={depthOf(visit.frame)} />
  );
  return (
    <div className="steps">
      {visits.slice(0, atEachEnd).map(step)}
      {between > 0 && (
        <div className="actions padded">
          <span className="hint">{count(between, "step")} between these</span>
          <button onClick={() => setAtEachEnd(atEachEnd * 2)}>Show more</button>
        </div>
      )}
      {visits.slice(atEachEnd + between).map(step)}
    </div>
  );
}

function Step({ visit, depth }: { visit: Visit; depth: number }) {
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary style={{ paddingLeft: 8 + 16 * Math.min(depth, DEEPEST_INDENT) }}>
        <ChevronRight />
        <StatusBadge status={visit.status} bare />
        <strong className="clip grow">{visit.state}</strong>
        <span className="hint roomy">{visit.circuitId}</span>
        <span className="hint roomy">{attempts(visit)}</span>
        <time className="hint roomy">{timeOfDay(visit.entries[0]?.time ?? "")}</time>
        <span className="hint">{timeSpent(visit)}</span>
      </summary>
      <div className="stack">{open && <VisitDetails visit={visit} />}</div>
    </details>
  );
}

import { CalendarClock } from "lucide-react";
import { apiPath, useApi } from "../api/client";
import type { Problem, Schedule, Tick } from "../api/records";
import { to } from "../routes";
import { Empty, ErrorNotice, Pending, ProblemsNotice } from "../ui/notices";
import { Pager, usePages } from "../ui/Pager";
import { StatusBadge } from "../ui/StatusBadge";
import { dateAndTime, fromNow } from "../ui/words";

const REFRESH = 3000;
const EXAMPLE = '[schedules.nightly]\ncircuit = "sync"\ncron = "30 2 * * *"';

export function SchedulesPage({ name }: { name: string | undefined }) {
  const { data, error } = useApi<{ schedules: Schedule[]; problems: Problem[] }>(
    apiPath(["schedules"]),
    { refreshInterval: REFRESH },
  );
  if (!data) return <Pending error={error} />;
  const chosen = data.schedules.find((each) => each.name === name) ?? data.schedules[0];
  return (
    <div className="page stack">
      <h1>Schedules</h1>
      <ErrorNotice error={error} />
      <ProblemsNotice problems={data.problems} />
      <div className="sheet">
        {chosen ? (
          <table aria-label="Schedules">
            <thead>
              <tr>
                <th className="w-medium">Schedule</th>
                <th className="w-medium">Circuit</th>
                <th>When</th>
                <th className="w-medium">Next</th>
                <th className="w-medium">Last tick</th>
              </tr>
            </thead>
            <tbody>
              {data.schedules.map((schedule) => (
                <Row key={schedule.name} schedule={schedule} chosen={schedule === chosen} />
              ))}
            </tbody>
          </table>
        ) : (
          <Empty icon={CalendarClock} title="No schedules">
            <p>Add one to latchwork.toml, and the server takes it up.</p>
            <pre>{EXAMPLE}</pre>
          </Empty>
        )}
      </div>
      {chosen && <Timetable key={chosen.name} schedule={chosen} />}
    </div>
  );
}

function Row({ schedule, chosen }: { schedule: Schedule; chosen: boolean }) {
  const [next] = schedule.next_times;
  return (
    <tr aria-current={chosen}>
      <td>
        <a className="row-link" href={to.schedules(schedule.name)}>
          {schedule.name}
        </a>
      </td>
      <td>
        <a href={to.circuit(schedule.circuit_id)}>{schedule.circuit_id}</a>
      </td>
      <td className="wrapped">{schedule.description}</td>
      <td>
        {schedule.enabled ? (
          next && fromNow(next)
        ) : (
          <span className="badge tone-idle">Disabled</span>
        )}
      </td>
      <td>
        {schedule.last_tick ? (
          <Outcome tick={schedule.last_tick} />
        ) : (
          <span className="hint">None yet</span>
        )}
      </td>
    </tr>
  );
}

const TONES: Partial<Record<Tick["outcome"], string>> = {
  refused: "bad",
  gave_up: "bad",
  missed: "warn",
  skipped: "warn",
};

function Outcome({ tick: { outcome, status } }: { tick: Tick }) {
  if (outcome === "started" && status) return <StatusBadge status={status} />;
  const tone = TONES[outcome] ?? "idle";
  return <span className={`badge capital tone-${tone}`}>{outcome.replace("_", " ")}</span>;
}

function Timetable({ schedule }: { schedule: Schedule }) {
  const { name, timezone, next_times } = schedule;
  const { data, error, pager } = usePages<"ticks", Tick>(["schedules", name, "ticks"], {}, REFRESH);
  return (
    <>
      <header className="actions timetable-head">
        <h2>{name}</h2>
        <span className="hint">
          Times are in {timezone} · overlap: {schedule.overlap} · missed: {schedule.missed}
        </span>
      </header>
      <div className="timetable">
        <div className="sheet">
          <table aria-label="Next times">
            <thead>
              <tr>
                <th>Next times</th>
              </tr>
            </thead>
            <tbody>
              {next_times.map((time) => (
                <tr key={time}>
                  <td>
                    {dateAndTime(time, timezone)} <span className="hint">· {fromNow(time)}</span>
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
          {!next_times.length && (
            <p className="hint padded">
              {schedule.on_file
                ? "It fires when a new file is complete."
                : "It has no coming times."}
            </p>
          )}
        </div>
        <div className="sheet">
          <table aria-label="Past ticks">
            <thead>
              <tr>
                <th className="w-large">Past ticks</th>
                <th className="w-small">Outcome</th>
                <th>Details</th>
              </tr>
            </thead>
            <tbody>
              {data?.ticks.map((tick, index) => (
                <tr key={index}>
                  <td>{dateAndTime(tick.time, timezone)}</td>
                  <td>
                    <Outcome tick={tick} />
                  </td>
                  <td className="wrapped">
                    <TickDetails tick={tick} ofFile={schedule.on_file !== null} />
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
          {!data && <Pending error={error} />}
          {data && !data.ticks.length && <p className="hint padded">It has not ticked yet.</p>}
          <Pager {...pager} />
        </div>
      </div>
    </>
  );
}

/** A tick's subject is a file, or else the execution that a retry schedule took up. */
function TickDetails({ tick, ofFile }: { tick: Tick; ofFile: boolean }) {
  const { execution_id, subject, reason } = tick;
  return (
    <>
      {execution_id && (
        <div>
          <a href={to.execution(execution_id)}>{execution_id}</a>
        </div>
      )}
      {subject && (
        <div className="hint">
          For {ofFile ? subject : <a href={to.execution(subject)}>execution {subject}</a>}
        </div>
      )}
      {reason && <div className="hint">{reason}</div>}
    </>
  );
}

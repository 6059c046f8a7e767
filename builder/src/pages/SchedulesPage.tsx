import { CalendarClock } from "lucide-react";
import { apiPath, useApi } from "../api/client";
import type { Schedule, Schedules } from "../api/records";
import { to } from "../routes";
import { Empty, ErrorNotice, Pending, ProblemsNotice } from "../ui/notices";
import { StatusBadge } from "../ui/StatusBadge";
import { count, dateAndTime, fromNow } from "../ui/words";
import { TickOutcome } from "./Ticks";

export const REFRESH = 3000;
const EXAMPLE = '[schedules.nightly]\ncircuit = "sync"\ncron = "30 2 * * *"';

export function SchedulesPage() {
  const { data, error } = useApi<Schedules>(apiPath(["schedules"], { next: 1 }), {
    refreshInterval: REFRESH,
  });
  if (!data) return <Pending error={error} />;
  return (
    <div className="page stack">
      <h1>Schedules</h1>
      <ErrorNotice error={error} />
      <ProblemsNotice problems={data.problems} />
      <div className="sheet">
        {data.schedules.length ? (
          <table className="list" aria-label="Schedules">
            <thead>
              <tr>
                <th>Schedule</th>
                <th className="w-huge">Next</th>
                <th className="w-large">Last tick</th>
              </tr>
            </thead>
            <tbody>
              {data.schedules.map((schedule) => (
                <Row key={schedule.name} schedule={schedule} />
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
    </div>
  );
}

/** Nothing, for a schedule that is on. */
export function ScheduleStatus({ schedule }: { schedule: Schedule }) {
  if (!schedule.enabled) return <span className="badge tone-idle">Disabled</span>;
  return schedule.paused && <StatusBadge status="paused" />;
}

function Row({ schedule }: { schedule: Schedule }) {
  const { name, circuit_id, description, timezone, given_up } = schedule;
  const [next] = schedule.next_times;
  // A tick that found nothing to do would hide the last one that mattered.
  const last = schedule.last_action ?? schedule.last_tick;
  return (
    <tr>
      <td className="lead">
        <a className="row-link" href={to.schedules(name)}>
          {name}
        </a>
        <div className="hint">
          {circuit_id} · {description}
        </div>
      </td>
      <td>
        <ScheduleStatus schedule={schedule} />
        {schedule.enabled && next && (
          <>
            {dateAndTime(next, timezone)} <div className="hint">{fromNow(next)}</div>
          </>
        )}
      </td>
      <td>
        {given_up.length > 0 ? (
          <span className="badge tone-bad">Gave up on {count(given_up.length, "run")}</span>
        ) : last ? (
          <TickOutcome tick={last} />
        ) : (
          <span className="hint">No tick yet</span>
        )}
      </td>
    </tr>
  );
}

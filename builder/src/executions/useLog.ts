import { useEffect, useRef, useState } from "react";
import { apiPath, request, useApi } from "../api/client";
import { type Execution, hasEnded, type LogEntry, type Page } from "../api/records";
import { WHILE_RUNNING } from "./useExecution";

const PAGE_SIZE = 1000;
/** Enough for a loop that runs to the default `max_transitions`. More is read only when asked. */
const ENTRIES_AT_ONCE = 400_000;
/** Each showing sorts the whole log anew, so a long one is not shown after every page. */
const PAGES_BETWEEN_SHOWINGS = 20;

interface Reading {
  path: string | undefined;
  entries: LogEntry[];
  /** The execution has ended, and this is all of its log. */
  complete: boolean;
  /** There are later lines than these. */
  behind?: boolean;
  error?: Error;
}

const UNREAD: Reading = { path: undefined, entries: [], complete: false };

function logPath(executionId: string, query: Parameters<typeof apiPath>[1]): string {
  return apiPath(["executions", executionId, "logs"], query);
}

/** An execution's log, read on from where it left off. It holds no data: see `useWholeEntry`. */
export function useLog(
  execution: Execution | undefined,
  filter: { frames?: "main"; item?: string },
) {
  const executionId = execution?.id;
  const path = executionId && logPath(executionId, { ...filter, data: "false", limit: PAGE_SIZE });
  const ended = !!execution && hasEnded(execution.status);
  const [reading, setReading] = useState(UNREAD);
  const [allowed, setAllowed] = useState(ENTRIES_AT_ONCE);
  const latest = useRef(UNREAD);

  useEffect(() => {
    if (!path || !executionId) return;
    const owner = { executionId };
    let wanted = true;
    const publish = (next: Reading) => wanted && setReading((latest.current = next));
    async function follow() {
      let entries = latest.current.path === path ? latest.current.entries : [];
      for (let pages = 0; wanted && entries.length < allowed; pages++) {
        try {
          const last = entries.at(-1);
          const url = last ? `${path}&cursor=${last.position}` : `${path}`;
          const { logs, next } = await request<Page<"logs", LogEntry>>(url);
          if (logs.length) entries = entries.concat(logs.map((entry) => ({ ...entry, ...owner })));
          const behind = next !== null;
          if (!behind || entries.length >= allowed || pages % PAGES_BETWEEN_SHOWINGS === 0)
            publish({ path, entries, behind, complete: ended && !behind });
          if (behind) continue;
          if (ended) return;
        } catch (error) {
          publish({ path, entries, complete: false, error: error as Error });
        }
        await new Promise((resume) => setTimeout(resume, WHILE_RUNNING));
      }
    }
    void follow();
    return () => void (wanted = false);
  }, [executionId, path, ended, allowed]);

  const current = reading.path === path ? reading : UNREAD;
  const cutShort = !current.complete && current.entries.length >= allowed;
  return {
    ...current,
    readMore: cutShort ? () => setAllowed(allowed + ENTRIES_AT_ONCE) : undefined,
  };
}

/** One line of a log, with its input, parameters, result or output. */
export function useWholeEntry(entry: LogEntry | undefined) {
  const path = entry ? logPath(entry.executionId, { cursor: entry.position - 1, limit: 1 }) : null;
  const { data, error } = useApi<Page<"logs", LogEntry>>(path, { revalidateOnFocus: false });
  return { whole: data?.logs[0], error };
}

export type Log = ReturnType<typeof useLog>;

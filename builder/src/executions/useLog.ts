import { useEffect, useRef, useState } from "react";
import { apiPath, request } from "../api/client";
import { type Execution, hasEnded, type LogEntry, type Page } from "../api/records";
import { WHILE_RUNNING } from "./useExecution";

const PAGE_SIZE = 200;
/** A loop can log without end, and every entry holds data, so more is read only when asked. */
const ENTRIES_AT_ONCE = 3000;

interface Reading {
  path: string | undefined;
  entries: LogEntry[];
  /** The execution has ended, and this is all of its log. */
  complete: boolean;
  error?: Error;
}

const UNREAD: Reading = { path: undefined, entries: [], complete: false };

/** An execution's log, read on from where it left off. */
export function useLog(
  execution: Execution | undefined,
  filter: { frames?: "main"; item?: string },
) {
  const path =
    execution && apiPath(["executions", execution.id, "logs"], { ...filter, limit: PAGE_SIZE });
  const ended = !!execution && hasEnded(execution.status);
  const [reading, setReading] = useState(UNREAD);
  const [allowed, setAllowed] = useState(ENTRIES_AT_ONCE);
  const latest = useRef(UNREAD);

  useEffect(() => {
    if (!path) return;
    let wanted = true;
    const publish = (next: Reading) => wanted && setReading((latest.current = next));
    async function follow() {
      let entries = latest.current.path === path ? latest.current.entries : [];
      while (wanted && entries.length < allowed) {
        try {
          const last = entries.at(-1);
          const url = last ? `${path}&cursor=${last.position}` : `${path}`;
          const { logs, next } = await request<Page<"logs", LogEntry>>(url);
          if (logs.length) entries = [...entries, ...logs];
          publish({ path, entries, complete: ended && next === null });
          if (next !== null) continue;
          if (ended) return;
        } catch (error) {
          publish({ path, entries, complete: false, error: error as Error });
        }
        await new Promise((resume) => setTimeout(resume, WHILE_RUNNING));
      }
    }
    void follow();
    return () => void (wanted = false);
  }, [path, ended, allowed]);

  const current = reading.path === path ? reading : UNREAD;
  const cutShort = !current.complete && current.entries.length >= allowed;
  return {
    ...current,
    readMore: cutShort ? () => setAllowed(allowed + ENTRIES_AT_ONCE) : undefined,
  };
}

export type Log = ReturnType<typeof useLog>;

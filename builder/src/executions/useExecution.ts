import { useMemo, useState } from "react";
import { apiPath, useApi } from "../api/client";
import { type Details, type Execution, hasEnded } from "../api/records";
import type { Circuit } from "../circuit/document";
import { parse } from "../json/parse";

export const WHILE_RUNNING = 400;
/** An ended execution still gains retries, and its background batches go on. */
export const AT_REST = 3000;

export function pace(execution: Execution | undefined): number {
  const rests = execution && (hasEnded(execution.status) || execution.status === "paused");
  return rests ? AT_REST : WHILE_RUNNING;
}

/** A fragment for a path. It is never sent, but makes a new request when the execution ends. */
export function phaseOf(execution: Execution | undefined): string {
  return execution && hasEnded(execution.status) ? "#ended" : "";
}

/** Follows an execution. Its input and output may be large, so `whole` has them, once it ends. */
export function useExecution(id: string | undefined) {
  const path = (...steps: string[]) => apiPath(["executions", id ?? "", ...steps]);
  const watched = useApi<Execution>(id ? `${path()}?data=false` : null, { refreshInterval: pace });
  const execution = watched.data;
  const ended = execution && hasEnded(execution.status);
  const phase = phaseOf(execution);
  const details = useApi<Details>(execution && !execution.pruned ? path("details") + phase : null, {
    refreshInterval: pace(execution),
    keepPreviousData: true,
  });
  const whole = useApi<Execution>(ended ? path() + phase : null, { revalidateOnFocus: false });
  return {
    execution,
    details: execution && details.data,
    whole: whole.data,
    error: watched.error,
  };
}

/** Follows a run with all its retries, whichever of them is named. Its latest tells the truth. */
export function useRun(id: string) {
  const named = useApi<Execution>(apiPath(["executions", id], { data: "false" }), {
    refreshInterval: AT_REST,
  });
  const latest = useExecution(named.data && (named.data.retried_by ?? id));
  // The page stays as it is while a new retry is being fetched, and so keeps its filters.
  const [shown, setShown] = useState<typeof latest>();
  const isWhole = latest.execution && (latest.details || latest.execution.pruned);
  const parts = ["execution", "details", "whole"] as const;
  if (isWhole && parts.some((part) => shown?.[part] !== latest[part])) setShown(latest);
  return { ...shown, error: named.error ?? latest.error };
}

/** The executions of its chain that came before it. */
export function earlierIds(execution: Execution, details: Details | undefined): string[] {
  const ids = details?.retries.map(({ id }) => id) ?? [];
  return ids.slice(0, Math.max(0, ids.indexOf(execution.id)));
}

/** Each circuit as it was when the execution began. */
export function useDefinitions(id: string | undefined) {
  const { data, error } = useApi<{ definitions: Record<string, string> }>(
    id ? apiPath(["executions", id, "definitions"]) : null,
    { revalidateOnFocus: false },
  );
  const definitions = useMemo(() => {
    const read = (text: string) => ({ text, circuit: parse(text).value as Circuit });
    return data && new Map(Object.entries(data.definitions).map(([id, text]) => [id, read(text)]));
  }, [data]);
  return { definitions, error };
}

import { type BatchProgress, hasEnded } from "../api/records";
import { groupBy } from "../groupBy";

/** All the visits to one batch state, as a loop or an outer batch makes them, added up. */
export type BatchState = BatchProgress & { visits: number };

export function byState(batches: BatchProgress[]): BatchState[] {
  const groups = groupBy(batches, ({ circuit_id, state }) => JSON.stringify([circuit_id, state]));
  return [...groups.values()].map((visits) => {
    const sum = (part: keyof BatchProgress["items"]) =>
      visits.reduce((total, { items }) => total + (items[part] ?? 0), 0);
    return {
      ...(visits.find(({ status }) => !hasEnded(status)) ?? visits[0]),
      visits: visits.length,
      items: {
        total: sum("total"),
        succeeded: sum("succeeded"),
        failed: sum("failed"),
        reverted: sum("reverted"),
      },
    };
  });
}

/** Tells apart the visits to one state. */
export function batchTitle(batch: BatchProgress, all: BatchProgress[]): string {
  const visits = all.filter(({ state }) => state === batch.state);
  return visits.length > 1 ? `${batch.state}, visit ${visits.indexOf(batch) + 1}` : batch.state;
}

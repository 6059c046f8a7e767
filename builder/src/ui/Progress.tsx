import type { Counts } from "../api/records";

const PARTS = [
  ["succeeded", "good"],
  ["reverted", "warn"],
  ["failed", "bad"],
] as const;

export function done(items: Counts): number {
  return items.succeeded + items.failed + (items.reverted ?? 0);
}

export function Progress({ items, label }: { items: Counts; label: string }) {
  return (
    <div
      className="progress"
      role="progressbar"
      aria-label={label}
      aria-valuemax={items.total}
      aria-valuenow={done(items)}
    >
      {PARTS.map(([part, tone]) => {
        const width = `${((items[part] ?? 0) / items.total) * 100}%`;
        return !!items[part] && <span key={part} className={`tone-${tone}`} style={{ width }} />;
      })}
    </div>
  );
}

/** Such as "1,196 of 1,200 succeeded · 4 failed". */
export function Tally({ items, brief }: { items: Counts; brief?: boolean }) {
  const figure = (amount: number) => amount.toLocaleString("en");
  return (
    <span className="tally">
      {figure(items.succeeded)} of {figure(items.total)}
      {!brief && " succeeded"}
      {!!items.failed && <b className="tone-bad"> · {figure(items.failed)} failed</b>}
      {!!items.reverted && <b className="tone-warn"> · {figure(items.reverted)} reverted</b>}
    </span>
  );
}

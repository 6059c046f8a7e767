import { ArrowUp, ChevronRight, Plus, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Path } from "../json/value";
import { IconButton } from "../ui/controls";
import { useForm } from "./context";

interface SectionProps {
  title: string;
  /** The fields inside. It opens when one has a problem. */
  paths: Path[];
  children: ReactNode;
}

export function Section({ title, paths, children }: SectionProps) {
  const form = useForm();
  const used = paths.some((path) => form.get(...path) !== undefined);
  const faulty = paths.some((path) => form.problemsUnder(path).length);
  // A nested section starts folded, so that it does not push the state's main fields away.
  const [open, setOpen] = useState(used && paths.every((path) => path.length === 1));
  return (
    <details
      className="section"
      open={open || faulty}
      onToggle={(event) => setOpen(event.currentTarget.open)}
    >
      <summary>
        <ChevronRight />
        {title}
        {(used || faulty) && <span className={`dot ${faulty ? "tone-bad" : "tone-info"}`} />}
      </summary>
      <div className="fields">{children}</div>
    </details>
  );
}

interface RowCardsProps<Row> {
  name: string;
  noun: string;
  /** Two fields to a line, for lists that are often long. */
  compact?: boolean;
  rows: Row[];
  onRows: (rows: Row[]) => void;
  onAdd: () => void;
  children: (row: Row, index: number) => ReactNode;
}

/** A list whose order matters: conditions, paths, handlers or columns. */
export function RowCards<Row>({
  name,
  noun,
  compact,
  rows,
  onRows,
  onAdd,
  children,
}: RowCardsProps<Row>) {
  // Cards are keyed by their place, so what is half typed in one must not outlast a move.
  const [moves, setMoves] = useState(0);
  function store(changed: Row[]) {
    setMoves(moves + 1);
    onRows(changed);
  }
  return (
    <>
      {rows.map((row, index) => {
        const title = `${noun} ${index + 1}`;
        return (
          <div key={index} className="row-card" role="group" aria-label={title}>
            <header>
              <h3>{title}</h3>
              {index > 0 && (
                <IconButton
                  icon={ArrowUp}
                  label={`Move ${title.toLowerCase()} up`}
                  onClick={() => store(rows.toSpliced(index, 1).toSpliced(index - 1, 0, row))}
                />
              )}
              <IconButton
                icon={Trash2}
                label={`Remove ${title.toLowerCase()}`}
                onClick={() => store(rows.toSpliced(index, 1))}
              />
            </header>
            <div className={compact ? "fields compact" : "fields"} key={moves}>
              {children(row, index)}
            </div>
          </div>
        );
      })}
      <button type="button" className="add" name={name} onClick={onAdd}>
        <Plus />
        Add a {noun.toLowerCase()}
      </button>
    </>
  );
}

import { ArrowUp, ChevronRight, Plus, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { asList, type Json, type Path } from "../json/value";
import { IconButton } from "../ui/controls";
import { useForm } from "./context";

interface SectionProps {
  title: string;
  /** The fields inside. It starts open if one is set, and opens when one has a problem. */
  paths: Path[];
  children: ReactNode;
}

export function Section({ title, paths, children }: SectionProps) {
  const form = useForm();
  const used = paths.filter((path) => form.get(...path) !== undefined).length;
  const faulty = paths.some((path) => form.problemsUnder(path).length);
  const [open, setOpen] = useState(used > 0);
  return (
    <details
      className="section"
      open={open || faulty}
      onToggle={(event) => setOpen(event.currentTarget.open)}
    >
      <summary>
        <ChevronRight />
        {title}
        {used > 0 && <span className={`dot ${faulty ? "tone-bad" : "tone-info"}`} />}
      </summary>
      <div className="stack">{children}</div>
    </details>
  );
}

interface RowsProps {
  path: Path;
  noun: string;
  onAdd: () => void;
  children: (row: Path) => ReactNode;
}

/** A list whose order matters: conditions, paths or handlers. */
export function Rows({ path, noun, onAdd, children }: RowsProps) {
  const form = useForm();
  const rows = asList(form.get(...path));
  const store = (changed: Json[]) => form.set(path, changed.length ? changed : undefined);
  return (
    <>
      {rows.map((row, index) => {
        const title = `${noun} ${index + 1}`;
        return (
          <section key={index} className="row-card stack" aria-label={title}>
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
            {children([...path, index])}
          </section>
        );
      })}
      <button type="button" className="add" name={path.join(".")} onClick={onAdd}>
        <Plus />
        Add a {noun.toLowerCase()}
      </button>
    </>
  );
}

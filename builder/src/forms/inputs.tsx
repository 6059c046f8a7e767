import { ArrowUpRight, Plus } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import { useProject } from "../api/client";
import { END, stateNames } from "../circuit/document";
import { connect } from "../circuit/edits";
import { asText } from "../json/print";
import { type Json, type Path, same } from "../json/value";
import { go, to } from "../routes";
import { Checkbox, IconButton } from "../ui/controls";
import { useForm } from "./context";
import type { Catalogue, Field } from "./fields";
import { read, show, type TypedField } from "./typing";

interface Wiring {
  id: string;
  "aria-describedby": string;
  "aria-invalid": boolean;
}

interface LabelledProps {
  label: string;
  hint?: string;
  mistakes?: string[];
  children: (wiring: Wiring) => ReactNode;
}

export function Labelled({ label, hint, mistakes = [], children }: LabelledProps) {
  const id = useId();
  const note = mistakes.join(" ") || hint;
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <div className="control">
        {children({ id, "aria-describedby": `${id}-note`, "aria-invalid": mistakes.length > 0 })}
      </div>
      {note && (
        <p id={`${id}-note`} className={mistakes.length ? "mistake" : "hint"}>
          {note}
        </p>
      )}
    </div>
  );
}

/** A message reads on from the name of its field, as in "is missing". */
function useMistakes(label: string, path: Path): string[] {
  return useForm()
    .problemsUnder(path)
    .map(({ message }) =>
      /^(is|must|has|needs|cannot)\b/.test(message) ? `${label} ${message}` : message,
    );
}

/** The inputs for some fields of the object at `at`. */
export function Fields({ fields, at = [] }: { fields: (Field | undefined)[]; at?: Path }) {
  return fields.map(
    (field) => field && <FieldInput key={field.key} field={field} path={[...at, field.key]} />,
  );
}

interface InputProps<Kind = Field> {
  field: Kind;
  path: Path;
  /** In place of simply storing the choice. */
  onChoose?: (value: string | undefined) => void;
}

export function FieldInput({ field, path, onChoose }: InputProps) {
  const form = useForm();
  const project = useProject().data;
  const mistakes = useMistakes(field.label, path);
  const value = form.get(...path);
  // A checkbox could not show a template.
  if (field.kind === "flag" && typeof value === "string") {
    return <Typed field={{ ...field, kind: "template" }} path={path} />;
  }
  if (field.kind === "flag") {
    const standard = field.standard ?? false;
    return (
      <div className="field">
        <Checkbox
          name={path.join(".")}
          checked={value === undefined ? standard : value === true}
          onChange={(checked) => form.set(path, checked === standard ? undefined : checked)}
        >
          {field.label}
        </Checkbox>
        <p className={mistakes.length ? "mistake" : "hint"}>{mistakes.join(" ") || field.hint}</p>
      </div>
    );
  }
  if (field.kind !== "choice" && field.kind !== "pick") return <Typed field={field} path={path} />;

  const current = asText(value);
  const picked = field.kind === "pick" ? field : undefined;
  const options =
    field.kind === "choice" ? field.options : (project?.[field.from] ?? []).map(ownTitle);
  const unset = field.kind === "choice" ? field.unset : "Choose…";
  const hint = picked && project && !options.length ? NONE_YET[picked.from] : field.hint;
  return (
    <Labelled label={field.label} hint={hint} mistakes={mistakes}>
      {(wiring) => (
        <>
          <Select
            {...wiring}
            name={path.join(".")}
            value={current}
            options={unset ? [["", unset], ...options] : options}
            onChoose={onChoose ?? ((chosen) => form.set(path, chosen))}
          />
          {picked?.from === "circuits" && current && (
            <IconButton
              icon={ArrowUpRight}
              label="Open this circuit"
              onClick={() => go(to.circuit(current))}
            />
          )}
        </>
      )}
    </Labelled>
  );
}

const NONE_YET: Record<Catalogue, string> = {
  functions: "There are none yet. Add one to functions.py with @function, and restart the server.",
  generators: "There are none yet. A generator is a @function in functions.py that yields items.",
  webhooks: "There are none in latchwork.toml. Give a URL instead.",
  circuits: "Save a circuit first, and it is listed here.",
};

const ownTitle = (value: string): [string, string] => [value, value];

interface SelectProps extends Wiring {
  name: string;
  value: string;
  options: [string, string][];
  onChoose: (value: string | undefined) => void;
}

/** Also lists a value that is not among the options, so that showing it never changes it. */
export function Select({ value, options, onChoose, ...wiring }: SelectProps) {
  const listed = options.some(([option]) => option === value);
  return (
    <select
      {...wiring}
      value={value}
      onChange={(event) => onChoose(event.target.value || undefined)}
    >
      {[...(listed ? [] : [ownTitle(value)]), ...options].map(([option, title]) => (
        <option key={option} value={option}>
          {title}
        </option>
      ))}
    </select>
  );
}

function Typed({ field, path }: InputProps<TypedField>) {
  const form = useForm();
  const mistakes = useMistakes(field.label, path);
  const value = form.get(...path);
  // What was typed stays on show for as long as the circuit holds the value that it gave.
  const [typing, setTyping] = useState<{
    text: string;
    gave: Json | undefined;
    mistake?: string;
  }>();
  const live = typing && same(typing.gave, value) ? typing : undefined;
  const text = live?.text ?? show(field, value);

  function type(text: string) {
    const { value: gave, mistake } = read(field, text);
    setTyping({ text, gave: mistake ? value : gave, mistake });
    if (!mistake) form.set(path, gave, JSON.stringify([form.owner, ...path]));
  }

  const growing = field.kind === "template" || field.kind === "text";
  return (
    <Labelled
      label={field.label}
      hint={field.hint}
      mistakes={live?.mistake ? [`Not applied yet. ${live.mistake}`] : mistakes}
    >
      {(wiring) => (
        <textarea
          {...wiring}
          name={path.join(".")}
          rows={text.split("\n").length}
          className={field.kind === "text" ? "" : "mono"}
          value={text}
          placeholder={field.example}
          spellCheck={false}
          onKeyDown={(event) => event.key === "Enter" && !growing && event.preventDefault()}
          onChange={(event) => type(event.target.value)}
        />
      )}
    </Labelled>
  );
}

/** Chooses the state that a link leads to, or adds one there. */
export function Target({ label, path, unset }: { label: string; path: Path; unset?: string }) {
  const form = useForm();
  const slot = { from: form.owner, path };
  const isRoot = path.at(-1) === "root";
  const options = [...(isRoot ? [] : [END]), ...stateNames(form.circuit)].map(ownTitle);
  return (
    <Labelled label={label} mistakes={useMistakes(label, path)}>
      {(wiring) => (
        <>
          <Select
            {...wiring}
            name={path.join(".")}
            value={asText(form.get(...path)) || (unset ? "" : END)}
            options={unset ? [["", unset], ...options] : options}
            onChoose={(target) => form.change(connect(form.circuit, slot, target))}
          />
          <IconButton icon={Plus} label="Add a state here" onClick={() => form.offer(slot)} />
        </>
      )}
    </Labelled>
  );
}

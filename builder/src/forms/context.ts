import { createContext, useContext } from "react";
import type { Problem } from "../api/records";
import { type Circuit, field, setField } from "../circuit/document";
import { problemPath, startsWith } from "../circuit/problems";
import type { Editing } from "../canvas/context";
import type { Json, Path } from "../json/value";

export interface Form {
  circuit: Circuit;
  /** The state being edited, or `$circuit`. */
  owner: string;
  problems: Problem[];
  /** Edits with the same `gesture`, such as typing in one field, are undone together. */
  change: (circuit: Circuit, gesture?: string) => void;
  offer: Editing["offer"];
}

export const FormContext = createContext<Form | null>(null);

export function useForm() {
  const form = useContext(FormContext);
  if (!form) throw new Error("This belongs inside a form.");
  const { circuit, owner, change } = form;
  const under = (path: Path) =>
    form.problems.filter((problem) => startsWith(problemPath(problem), [owner, ...path]));
  return {
    ...form,
    get: (...path: Path) => field(circuit.get(owner), ...path),
    set: (path: Path, value: Json | undefined, gesture?: string) =>
      change(setField(circuit, owner, path, value), gesture),
    problemsUnder: under,
  };
}

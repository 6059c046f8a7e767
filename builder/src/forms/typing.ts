/** Between what a person types in a field and the value that is stored. */
import { describeMistake, parse } from "../json/parse";
import { inline, pretty } from "../json/print";
import { Digits, type Json } from "../json/value";
import type { Field } from "./fields";

export type TypedField = Extract<
  Field,
  { example?: string; kind: "text" | "code" | "number" | "template" }
>;

export function read(field: TypedField, typed: string): { value?: Json; mistake?: string } {
  if (typed === "") return {};
  const { value, mistake } = parse(typed);
  // "{{" begins an expression, never an object.
  const meantAsJson =
    field.kind === "template" ? /^\s*("|\[|\{(?!\{))/.test(typed) : field.list && typed[0] === "[";
  if (mistake) return meantAsJson ? { mistake: describeMistake(typed, mistake) } : { value: typed };
  const fits =
    meantAsJson ||
    field.kind === "template" ||
    (field.kind === "number" && (value instanceof Digits || value === null)) ||
    (field.nullable && value === null);
  return { value: fits ? value : typed };
}

export function show(field: TypedField, value: Json | undefined): string {
  if (value === undefined) return "";
  if (field.kind !== "template") return typeof value === "string" ? value : inline(value);
  // Text that would be read back as something else keeps its quotes.
  return typeof value === "string" && read(field, value).value === value ? value : pretty(value);
}

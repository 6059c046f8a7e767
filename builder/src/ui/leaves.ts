/** A user's data as a flat list of fields, for people who do not read JSON. */
import { inline } from "../json/print";
import { Digits, isObject, type Json, type Path } from "../json/value";
import { labelFor } from "./words";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

export interface Leaf {
  path: Path;
  value: Json;
}

export function leavesOf(value: Json, path: Path = []): Leaf[] {
  const inner = isObject(value) || Array.isArray(value) ? [...value.entries()] : [];
  if (!inner.length) return [{ path, value }];
  return inner.flatMap(([step, each]) => leavesOf(each, [...path, step]));
}

export function valueAt(value: Json | undefined, [step, ...rest]: Path): Json | undefined {
  if (step === undefined) return value;
  if (typeof step === "number")
    return Array.isArray(value) ? valueAt(value[step], rest) : undefined;
  return isObject(value) ? valueAt(value.get(step), rest) : undefined;
}

export function withLeaf(owner: Json | undefined, [step, ...rest]: Path, value: Json): Json {
  if (step === undefined) return value;
  const child = withLeaf(valueAt(owner, [step]), rest, value);
  if (typeof step === "number") return (owner as Json[]).with(step, child);
  return new Map(isObject(owner) ? owner : []).set(step, child);
}

export function titleOfPath(path: Path): string {
  const steps = path.map((step) => (typeof step === "number" ? `${step + 1}` : labelFor(step)));
  return steps.join(" › ") || "Value";
}

export function inWords(value: Json | undefined): string {
  if (value === undefined || value === null || value === "") return "(empty)";
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "string" ? value : inline(value);
}

/** While a number is being typed, its `Digits` hold whatever text is there. */
export function isBadNumber(value: Json): boolean {
  return value instanceof Digits && !NUMBER.test(value.text);
}

export function hasBadNumber(value: Json): boolean {
  return leavesOf(value).some((leaf) => isBadNumber(leaf.value));
}

/** The same fields, with nothing filled in. */
export function blanked(value: Json): Json {
  if (isObject(value)) return new Map([...value].map(([key, each]) => [key, blanked(each)]));
  if (Array.isArray(value)) return value.map(blanked);
  if (value instanceof Digits) return new Digits("");
  return typeof value === "string" ? "" : value;
}

/** What a merge patch changes, a field to a line. */
export function changesIn(patch: Json, before: Json | undefined): string[] {
  return leavesOf(patch)
    .map(({ path, value }) => [path, inWords(valueAt(before, path)), inWords(value)] as const)
    .filter(([, old, now]) => old !== now)
    .map(([path, old, now]) => `${titleOfPath(path)}: ${old} → ${now}`);
}

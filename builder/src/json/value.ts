/**
 * JSON that loses nothing. An object is a Map, because a plain object reorders keys such as "1"
 * and swallows "__proto__"; a number is its digits, because a double rounds.
 */
export type Json = null | boolean | string | Digits | Json[] | JsonObject;
export type JsonObject = Map<string, Json>;
export type Path = readonly (string | number)[];

export class Digits {
  constructor(readonly text: string) {}
}

export function isObject(value: Json | undefined): value is JsonObject {
  return value instanceof Map;
}

export function asList(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function asString(value: Json | undefined): string | undefined {
  return typeof value === "string" ? value : undefined;
}

/** An object from the program's own keys, leaving out those without a value. */
export function object(entries: Record<string, Json | undefined>): JsonObject {
  const given = Object.entries(entries).filter(([, value]) => value !== undefined);
  return new Map(given as [string, Json][]);
}

/** Whether two values would be written alike, key order and digits included. */
export function same(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (a instanceof Digits) return b instanceof Digits && a.text === b.text;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((each, i) => same(each, b[i]));
  }
  return isObject(a) && isObject(b) && same([...a], [...b]);
}

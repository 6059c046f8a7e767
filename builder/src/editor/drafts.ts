/** Unsaved edits and their undo history. A draft outlives its screen, and a reload of the tab. */
import type * as records from "../api/records";

/** A circuit's file as it was read. One that is not saved yet has no version. */
export type CircuitFile = Pick<records.CircuitFile, "id" | "text"> & { version: string | null };

export interface Draft {
  /** The file as it was read or last saved. */
  base: CircuitFile;
  text: string;
  past: string[];
  future: string[];
  last?: { gesture: string; time: number };
}

const MOST_UNDONE = 200;
const PAUSE_BETWEEN_GESTURES = 1500;
const PREFIX = "latchwork.draft.";

/** As the code editor holds it. */
function editable(text: string): string {
  return text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
}

export function textToSave({ base, text }: Draft): string {
  return base.text.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
}

export function draftOf(base: CircuitFile): Draft {
  return { base, text: editable(base.text), past: [], future: [] };
}

export function newFile(id: string): CircuitFile {
  return { id, text: "{}\n", version: null };
}

export function isUnsaved({ base, text }: Draft): boolean {
  return base.version === null || text !== editable(base.text);
}

export function edited(draft: Draft, text: string, gesture?: string, time = Date.now()): Draft {
  if (text === draft.text) return draft;
  const { last } = draft;
  const goesOn = last && last.gesture === gesture && time - last.time < PAUSE_BETWEEN_GESTURES;
  const past = goesOn ? draft.past : [...draft.past, draft.text].slice(-MOST_UNDONE);
  return { ...draft, text, past, future: [], last: gesture ? { gesture, time } : undefined };
}

export function undone(draft: Draft): Draft {
  const text = draft.past.at(-1);
  if (text === undefined) return draft;
  const { base, past, future } = draft;
  return { base, text, past: past.slice(0, -1), future: [draft.text, ...future] };
}

export function redone(draft: Draft): Draft {
  const [text, ...future] = draft.future;
  if (text === undefined) return draft;
  return { base: draft.base, text, past: [...draft.past, draft.text], future };
}

/** Takes the file as it now is. Undo brings the draft back. */
export function reloaded(draft: Draft, base: CircuitFile): Draft {
  return { ...edited(draft, editable(base.text)), base };
}

const open = new Map<string, Draft>();

export function keepDraft(draft: Draft): void {
  const { base, text } = draft;
  forgetDraft(base.id);
  open.set(base.id, draft);
  if (!isUnsaved(draft)) return;
  addEventListener("beforeunload", warnOfUnsaved);
  try {
    sessionStorage.setItem(PREFIX + base.id, JSON.stringify({ base, text }));
  } catch {
    // Too large to store. It stays in memory, and the browser asks before the tab is left.
  }
}

export function forgetDraft(id: string): void {
  open.delete(id);
  sessionStorage.removeItem(PREFIX + id);
}

export function keptDraft(id: string): Draft | undefined {
  if (open.has(id)) return open.get(id);
  const stored = sessionStorage.getItem(PREFIX + id);
  return stored ? { past: [], future: [], ...JSON.parse(stored) } : undefined;
}

export function unsavedIds(): string[] {
  const stored = Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX));
  const held = [...open.values()].filter(isUnsaved).map((draft) => draft.base.id);
  return [...new Set([...held, ...stored.map((key) => key.slice(PREFIX.length))])];
}

function warnOfUnsaved(event: Event): void {
  if (unsavedIds().length) event.preventDefault();
}

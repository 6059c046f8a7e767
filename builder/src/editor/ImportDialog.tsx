import { useState } from "react";
import { exportCircuit } from "../api/client";
import { isGraphExport } from "../circuit/document";
import { FileButton } from "../code/FileButton";
import { JsonInput, useJson } from "../code/JsonInput";
import { pretty } from "../json/print";
import { isObject } from "../json/value";
import { Dialog } from "../ui/Dialog";
import type { OpenDraft } from "./useDraft";

export function ImportDialog({ draft, onClose }: { draft: OpenDraft; onClose: () => void }) {
  const [text, setText] = useState("");
  const value = useJson(text);

  async function run() {
    if (!isObject(value)) throw new Error("A circuit is one object, from state name to state.");
    if (isGraphExport(value)) draft.replace(await exportCircuit(draft.id, text, "json"));
    else draft.replace(`${text.trim().includes("\n") ? text.trim() : pretty(value)}\n`);
  }

  const action = { label: "Import", run, disabled: value === undefined };
  return (
    <Dialog title="Import a circuit" wide action={action} onClose={onClose}>
      <p>
        Paste a circuit from Zoho's Code View, or one exported from Latchwork. It replaces this
        draft, and Undo brings the draft back.
      </p>
      <JsonInput label="Circuit to import" text={text} onChange={setText} />
      <div className="actions">
        <FileButton onText={setText} />
      </div>
    </Dialog>
  );
}

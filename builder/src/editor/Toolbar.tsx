import {
  ChevronRight,
  Download,
  History,
  Keyboard,
  Play,
  Redo2,
  Undo2,
  Upload,
} from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { ApiError, apiPath, request, useProject } from "../api/client";
import type { CircuitFile } from "./drafts";
import { to, useRoute } from "../routes";
import { IconButton, Tabs } from "../ui/controls";
import { ErrorNotice, Notice } from "../ui/notices";
import { useAction } from "../ui/useAction";
import { ExportDialog } from "./ExportDialog";
import { ImportDialog } from "./ImportDialog";
import { ShortcutsDialog } from "./ShortcutsDialog";
import type { OpenDraft } from "./useDraft";

export const VIEWS = [
  ["builder", "Builder"],
  ["split", "Split"],
  ["code", "Code"],
] as const;
export type View = (typeof VIEWS)[number][0];

interface ToolbarProps {
  draft: OpenDraft;
  view: View;
  onView: (view: View) => void;
  onTest: () => void;
  onFile: (file: CircuitFile) => void;
}

export function Toolbar({ draft, view, onView, onTest, onFile }: ToolbarProps) {
  const { from } = useRoute().query;
  const project = useProject();
  const [dialog, setDialog] = useState<"import" | "export" | "keys">();
  const close = () => setDialog(undefined);

  async function onDisk(): Promise<CircuitFile | undefined> {
    try {
      return await request<CircuitFile>(apiPath(["circuits", draft.id]));
    } catch (error) {
      if (error instanceof ApiError && error.status === 404) return undefined;
      throw error;
    }
  }

  const save = useAction(async (conflict?: "overwrite" | "reload") => {
    const newer = conflict && (await onDisk());
    if (conflict === "reload" && newer) draft.reload(newer);
    else if (conflict === "reload") throw new Error("The file is gone. Saving makes it again.");
    else onFile(await draft.save(conflict && (newer?.version ?? null)));
    void project.mutate();
  });

  const onKey = useEffectEvent((event: KeyboardEvent) => {
    if (!(event.ctrlKey || event.metaKey) || event.altKey) return;
    const key = event.key.toLowerCase();
    // A test's input has an undo history of its own.
    const ownHistory = (event.target as Element).closest(".json-input");
    if (key === "s") void (draft.unsaved && save.run());
    else if (ownHistory) return;
    else if (key === "y" || (key === "z" && event.shiftKey)) draft.redo();
    else if (key === "z") draft.undo();
    else return;
    event.preventDefault();
  });
  useEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  return (
    <>
      <div className="toolbar">
        <nav className="crumbs" aria-label="Breadcrumb">
          <a className="clip" href={from ? to.circuit(from) : to.circuits()}>
            {from ?? "Circuits"}
          </a>
          <ChevronRight />
          <h1 className="clip">{draft.id}</h1>
          <span className={`badge ${draft.unsaved ? "tone-warn" : "tone-idle"}`} role="status">
            {draft.unsaved ? "Unsaved" : "Saved"}
          </span>
        </nav>
        <Tabs label="View" look="segments" options={VIEWS} value={view} onChange={onView} />
        <div className="actions">
          <IconButton icon={Undo2} label="Undo" disabled={!draft.canUndo} onClick={draft.undo} />
          <IconButton icon={Redo2} label="Redo" disabled={!draft.canRedo} onClick={draft.redo} />
          <IconButton
            icon={Keyboard}
            label="Keyboard shortcuts"
            onClick={() => setDialog("keys")}
          />
          <a
            className="icon button"
            href={to.executions({ circuit: draft.id })}
            aria-label="This circuit's executions"
            title="This circuit's executions"
          >
            <History />
          </a>
          <button className="quiet" aria-label="Import" onClick={() => setDialog("import")}>
            <Upload />
            <span>Import</span>
          </button>
          <button className="quiet" aria-label="Export" onClick={() => setDialog("export")}>
            <Download />
            <span>Export</span>
          </button>
          <button onClick={onTest}>
            <Play />
            Test run
          </button>
          <button
            className="primary"
            disabled={!draft.unsaved || save.busy}
            onClick={() => save.run()}
          >
            Save
          </button>
        </div>
      </div>
      {save.error instanceof ApiError && save.error.status === 409 ? (
        <Notice tone="warn">
          <div className="actions">
            Not saved: the file has changed since you opened it.
            <button onClick={() => save.run("reload")}>Load the file</button>
            <button onClick={() => save.run("overwrite")}>Overwrite it</button>
          </div>
        </Notice>
      ) : (
        <ErrorNotice error={save.error} />
      )}
      {dialog === "import" && <ImportDialog draft={draft} onClose={close} />}
      {dialog === "export" && <ExportDialog draft={draft} onClose={close} />}
      {dialog === "keys" && <ShortcutsDialog onClose={close} />}
    </>
  );
}

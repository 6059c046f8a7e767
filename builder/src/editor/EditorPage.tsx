import { Plus } from "lucide-react";
import { useState } from "react";
import { apiPath, useApi } from "../api/client";
import type { CircuitFile } from "./drafts";
import { to } from "../routes";
import { Pending } from "../ui/notices";
import { isUnsaved, keptDraft, newFile } from "./drafts";
import { Editor } from "./Editor";

export function EditorPage({ id }: { id: string }) {
  const { data, error, mutate } = useApi<CircuitFile>(apiPath(["circuits", id]));
  const [created, setCreated] = useState<CircuitFile>();
  const missing = error?.status === 404;
  // Unsaved work opens even if its file is not there, or the server is not.
  const kept = error && keptDraft(id);
  const file = (missing ? undefined : data) ?? (kept && isUnsaved(kept) ? kept.base : created);
  if (file) return <Editor file={file} onFile={(newer) => mutate(newer, { revalidate: false })} />;
  return (
    <Pending error={error}>
      {missing && (
        <button className="primary" onClick={() => setCreated(newFile(id))}>
          <Plus />
          Create it
        </button>
      )}
      <a href={to.circuits()}>All circuits</a>
    </Pending>
  );
}

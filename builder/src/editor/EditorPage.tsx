import { Plus } from "lucide-react";
import { useState } from "react";
import { apiPath, useApi } from "../api/client";
import type { CircuitFile } from "../api/records";
import { to } from "../routes";
import { Pending } from "../ui/notices";
import { keptDraft, newFile } from "./drafts";
import { Editor } from "./Editor";

export function EditorPage({ id }: { id: string }) {
  const { data, error, mutate } = useApi<CircuitFile>(apiPath(["circuits", id]));
  const [kept, setKept] = useState(() => keptDraft(id)?.base);
  const file = data ?? (error ? kept : undefined);
  if (file) return <Editor file={file} onFile={(newer) => mutate(newer, { revalidate: false })} />;
  return (
    <Pending error={error}>
      {error?.status === 404 && (
        <button className="primary" onClick={() => setKept(newFile(id))}>
          <Plus />
          Create it
        </button>
      )}
      <a href={to.circuits()}>All circuits</a>
    </Pending>
  );
}

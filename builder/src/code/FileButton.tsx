import { FolderOpen } from "lucide-react";
import { type ChangeEvent, useRef } from "react";

export function FileButton({ onText }: { onText: (text: string) => void }) {
  const input = useRef<HTMLInputElement>(null);
  async function load({ target }: ChangeEvent<HTMLInputElement>) {
    const text = await target.files?.[0]?.text();
    target.value = "";
    if (text !== undefined) onText(text.replace(/\r\n?/g, "\n"));
  }
  return (
    <>
      <button type="button" onClick={() => input.current?.click()}>
        <FolderOpen />
        From a file…
      </button>
      <input ref={input} type="file" accept=".json,.txt" hidden onChange={load} />
    </>
  );
}

import { useMemo } from "react";
import { describeMistake, parse } from "../json/parse";
import type { Json } from "../json/value";
import { CodeEditor } from "./CodeEditor";

interface JsonInputProps {
  label: string;
  text: string;
  onChange: (text: string) => void;
}

/** The value of typed JSON, or undefined while it has a mistake. */
export function useJson(text: string): Json | undefined {
  return useMemo(() => parse(text).value, [text]);
}

export function JsonInput({ label, text, onChange }: JsonInputProps) {
  const mistake = useMemo(() => (text.trim() ? parse(text).mistake : undefined), [text]);
  const marks = useMemo(
    () =>
      mistake ? [{ ...mistake, from: mistake.offset, to: mistake.offset + mistake.length }] : [],
    [mistake],
  );
  return (
    <div className="field json-input">
      <span className="label">{label}</span>
      <CodeEditor label={label} text={text} onChange={onChange} marks={marks} />
      {mistake && <p className="mistake">{describeMistake(text, mistake)}</p>}
    </div>
  );
}

import { field } from "../circuit/document";
import { asText } from "../json/print";
import type { Json } from "../json/value";
import { Notice } from "../ui/notices";

export function errorPart(error: Json | undefined, key: string): string {
  return asText(field(error, key) ?? undefined);
}

export function Failure({ error }: { error: Json | undefined }) {
  if (!error) return null;
  const [message, description] = [
    errorPart(error, "message"),
    errorPart(error, "error_description"),
  ];
  const kind = ["state", "error_type", "error_code"].map((key) => errorPart(error, key));
  return (
    <Notice tone="bad">
      <strong className="wrapped">{message}</strong>
      {description !== message && <p className="wrapped">{description}</p>}
      <p className="hint">{kind.filter(Boolean).join(" · ")}</p>
    </Notice>
  );
}

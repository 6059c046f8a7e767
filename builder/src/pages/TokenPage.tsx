import { KeyRound } from "lucide-react";
import { setToken } from "../api/token";
import { Empty, Notice } from "../ui/notices";

export function TokenPage({ refused }: { refused: boolean }) {
  return (
    <main>
      <Empty icon={KeyRound} title="The builder needs the server's token">
        <p>
          Open the link that <code>latchwork serve</code> printed, or enter the value of{" "}
          <code>LATCHWORK_TOKEN</code>.
        </p>
        {refused && (
          <Notice tone="warn">
            The server refused the last token. Unless it is given one, it makes a new one at each
            start.
          </Notice>
        )}
        <form className="actions" action={(form) => setToken(`${form.get("token")}`.trim())}>
          <input
            name="token"
            type="password"
            aria-label="Token"
            pattern="\s*[ -~]+\s*"
            required
            autoFocus
          />
          <button className="primary">Continue</button>
        </form>
      </Empty>
    </main>
  );
}

import "@fontsource-variable/inter/wght.css";
import "@xyflow/react/dist/base.css";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/notices.css";
import "./styles/pages.css";
import "./styles/inspector.css";
import "./styles/editor.css";
import "./styles/canvas.css";
import "./styles/arrows.css";
import "./styles/execution.css";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { SWRConfig } from "swr";
import { FETCHING } from "./api/client";
import { takeTokenFromLink } from "./api/token";
import { App } from "./App";
import { applySavedTheme } from "./ui/ThemeButton";

applySavedTheme();
takeTokenFromLink();
addEventListener("hashchange", takeTokenFromLink);

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <SWRConfig value={FETCHING}>
      <App />
    </SWRConfig>
  </StrictMode>,
);

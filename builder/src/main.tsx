import "@fontsource-variable/inter/wght.css";
import "@xyflow/react/dist/base.css";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/notices.css";
import "./styles/pages.css";
import "./styles/inspector.css";
import "./styles/forms.css";
import "./styles/palette.css";
import "./styles/editor-parts.css";
import "./styles/editor.css";
import "./styles/canvas.css";
import "./styles/arrows.css";
import "./styles/execution.css";
import "./styles/run.css";
import "./styles/lists.css";
import "./styles/data-forms.css";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { applySavedTheme } from "./ui/ThemeButton";

applySavedTheme();

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);

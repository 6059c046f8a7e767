import { CalendarClock, Compass, ListChecks, Workflow } from "lucide-react";
import { useEffect } from "react";
import { useProject } from "./api/client";
import { useToken } from "./api/token";
import { EditorPage } from "./editor/EditorPage";
import { ExecutionPage } from "./executions/ExecutionPage";
import { CircuitsPage } from "./pages/CircuitsPage";
import { ExecutionsPage } from "./pages/ExecutionsPage";
import { SchedulesPage } from "./pages/SchedulesPage";
import { TokenPage } from "./pages/TokenPage";
import { to, useRoute } from "./routes";
import { CrashGuard } from "./ui/CrashGuard";
import { Empty } from "./ui/notices";
import { ThemeButton } from "./ui/ThemeButton";

const SECTIONS = [
  { name: "circuits", title: "Circuits", href: to.circuits(), Icon: Workflow },
  { name: "executions", title: "Executions", href: to.executions(), Icon: ListChecks },
  { name: "schedules", title: "Schedules", href: to.schedules(), Icon: CalendarClock },
];

export function App() {
  const token = useToken();
  return token ? <Shell key={token} /> : <TokenPage refused={token !== null} />;
}

function Shell() {
  const { section, id } = useRoute();
  const project = useProject().data;
  const title = id ?? SECTIONS.find(({ name }) => name === section)?.title;
  useEffect(() => {
    document.title = [title, project?.name, "Latchwork"].filter(Boolean).join(" · ");
  }, [title, project?.name]);

  return (
    <>
      <header className="app-bar">
        <a className="brand" href={to.circuits()}>
          <img src="favicon.svg" alt="" width={22} height={22} />
          Latchwork
        </a>
        <span className="project-name clip">{project?.name}</span>
        <nav aria-label="Sections">
          {SECTIONS.map(({ name, title, href, Icon }) => (
            <a key={name} href={href} aria-current={name === section ? "page" : undefined}>
              <Icon />
              {title}
            </a>
          ))}
        </nav>
        <ThemeButton />
      </header>
      <main>
        <CrashGuard key={`${section}/${id}`}>
          <Screen />
        </CrashGuard>
      </main>
    </>
  );
}

function Screen() {
  const { section, id } = useRoute();
  if (section === "circuits") return id ? <EditorPage id={id} /> : <CircuitsPage />;
  if (section === "executions") return id ? <ExecutionPage id={id} /> : <ExecutionsPage />;
  if (section === "schedules") return <SchedulesPage name={id} />;
  return (
    <Empty icon={Compass} title="There is no such page">
      <a href={to.circuits()}>Go to the circuits</a>
    </Empty>
  );
}

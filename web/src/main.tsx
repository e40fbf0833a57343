import "./style.css";

import { render, type VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";

import { apiUrl, call, useApi, useVisit, VisitContext } from "./api";
import { Backbone } from "./pages/Backbone";
import { CampaignPage } from "./pages/Campaign";
import { Front } from "./pages/Front";
import { Login } from "./pages/Login";
import { Start } from "./pages/Start";
import { Pending } from "./parts/basics";
import { root, usePath } from "./router";
import { keepDelegate } from "./signing";
import type { HubInfo, Session } from "./types";

async function signOut(): Promise<void> {
  keepDelegate(null);
  await call("DELETE", "session");
  location.assign(root);
}

function Account(): VNode {
  const { hub, session } = useVisit();
  return (
    <nav aria-label="Site">
      {(hub.starters !== "operator" || session.operator) && <a href="start">Start a campaign</a>}
      {session.delegate ? <button onClick={() => void signOut()}>Sign out</button> : <a href="login">Sign in</a>}
    </nav>
  );
}

function Page({ path: [first, id, ...rest] }: { path: string[] }): VNode {
  if (first === undefined) return <Front />;
  if (first === "start") return <Start />;
  if (first === "login") return <Login />;
  if (first === "c" && id) return <CampaignPage key={id} id={id} path={rest} />;
  return (
    <>
      <h1>There is no such page</h1>
      <p>
        <a href="./">See this hub’s campaigns</a>
      </p>
    </>
  );
}

function Site(): VNode {
  const path = usePath();
  const hub = useApi<HubInfo>("hub");
  const session = useApi<Session>("session");
  const visit = hub.data && session.data ? { hub: hub.data, session: session.data } : null;
  const main = useRef<HTMLElement>(null);
  const place = path.slice(0, 2).join("/");
  const shown = useRef(place);
  // As a page that has loaded would, so that keyboards and screen readers start at its top.
  useEffect(() => {
    if (shown.current === place) return;
    shown.current = place;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  return (
    <VisitContext.Provider value={visit}>
      <header class="top">
        <button class="skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <a class="brand" href="./">
          <img src="assets/icon.svg" alt="" width="28" height="28" />
          Potluck
        </a>
        {visit && <Account />}
      </header>
      <main ref={main} tabIndex={-1}>
        {visit ? <Page path={path} /> : <Pending of={hub.error ? hub : session} />}
      </main>
      <footer>
        This hub runs Potluck, which trains one model on many people’s computers.{" "}
        <a href={apiUrl("openapi.json")}>API</a>
      </footer>
    </VisitContext.Provider>
  );
}

render(
  document.body.dataset.server === "backbone" ? <Backbone /> : <Site />,
  document.body.appendChild(document.createElement("div")),
);

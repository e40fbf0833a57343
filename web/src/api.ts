// Calls to the hub, and hooks that keep their results fresh.
import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";

import { root } from "./router";
import type { HubInfo, Live, Session } from "./types";

export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** A path that starts with a slash is outside the site's API, as a campaign's own routes are. */
export function apiUrl(path: string): string {
  return path.startsWith("/") ? root + path.slice(1) : `${root}api/v1/${path}`;
}

export async function send(method: string, path: string, body?: BodyInit): Promise<Response> {
  try {
    return await fetch(apiUrl(path), { method, body, headers: { "X-Potluck": "1" } });
  } catch {
    throw new Refusal("the hub cannot be reached. Check your connection.", 0);
  }
}

export async function refusalIn(response: Response): Promise<Refusal> {
  const answer = (await response.json().catch(() => ({}))) as { error?: string };
  return new Refusal(answer.error ?? `the hub answers with HTTP status ${response.status}.`, response.status);
}

/** A body that is a Blob goes as it is, and any other as JSON. */
export async function call<T = unknown>(method: string, path: string, body?: object): Promise<T> {
  const response = await send(method, path, body instanceof Blob ? body : JSON.stringify(body));
  if (!response.ok) throw await refusalIn(response);
  return (await response.json()) as T;
}

export interface Loaded<T> {
  data?: T;
  error?: Refusal;
}

const refreshMilliseconds = 2000;

/** Fetches again when `stamp` changes, but a busy campaign only every few seconds. The old result shows meanwhile. */
export function useApi<T>(path: string, stamp: unknown = 0): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  const [retries, setRetries] = useState(0);
  const last = useRef({ path: "", time: 0, serial: 0 });
  useEffect(() => {
    const state = last.current;
    const load = () => {
      const serial = ++state.serial;
      Object.assign(state, { path, time: Date.now() });
      call<T>("GET", path).then(
        (data) => serial === state.serial && setLoaded({ data }),
        (error: Refusal) => {
          if (serial !== state.serial) return;
          const passing = error.status === 0 || error.status === 429 || error.status > 500;
          setLoaded((before) => ({ data: passing ? before.data : undefined, error }));
          if (passing) setTimeout(() => setRetries((count) => count + 1), refreshMilliseconds);
        },
      );
    };
    const timer = setTimeout(load, state.path === path ? state.time + refreshMilliseconds - Date.now() : 0);
    return () => clearTimeout(timer);
  }, [path, stamp, retries]);
  return loaded;
}

/** A tab that is hidden gives its stream back, as a browser has few connections to one hub. */
export function useLive(id: string): { live?: Live; lost: boolean } {
  const [live, setLive] = useState<Live>();
  const [lost, setLost] = useState(false);
  useEffect(() => {
    let source: EventSource | undefined;
    let timer: number | undefined;
    const close = () => {
      source?.close();
      clearTimeout(timer);
    };
    const connect = () => {
      close();
      if (document.hidden) return;
      source = new EventSource(apiUrl(`campaigns/${id}/events`));
      source.addEventListener("live", (event: MessageEvent<string>) => {
        setLive(JSON.parse(event.data) as Live);
        setLost(false);
      });
      source.onerror = () => {
        close();
        setLost(true);
        timer = window.setTimeout(connect, 2000 + 4000 * Math.random());
      };
    };
    connect();
    document.addEventListener("visibilitychange", connect);
    return () => {
      close();
      document.removeEventListener("visibilitychange", connect);
    };
  }, [id]);
  return { live, lost };
}

export interface Visit {
  hub: HubInfo;
  session: Session;
}

export const VisitContext = createContext<Visit | null>(null);

export function useVisit(): Visit {
  const visit = useContext(VisitContext);
  if (!visit) throw new Error("a page is outside the site");
  return visit;
}

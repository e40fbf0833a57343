// A backbone's one page: how its copy of a campaign stands.
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import { apiUrl, useApi } from "../api";
import { compact, count, sentence } from "../format";
import { Copyable, Pending, Section, Stat } from "../parts/basics";
import { CurveCharts } from "../parts/Curves";
import { root } from "../router";
import type { Curves } from "../types";

/** As `potluck status --json` prints it. */
interface Status {
  campaign: string;
  name: string;
  state: string;
  message: string;
  round: number;
  goal_rounds: number;
  tokens: number;
  counted: string;
  loss?: number;
  evaluated_round?: number;
}

const refreshMilliseconds = 5000;

function Standing({ status }: { status: Status }): VNode {
  const route = `/c/${status.campaign}/v1/curves`;
  const curves = useApi<Curves>(route, [status.round, status.evaluated_round].join());
  return (
    <>
      <h1>
        <bdi>{status.name}</bdi>
      </h1>
      <p class="lead">{sentence(status.message)}.</p>
      <Section title="How it is going">
        <dl class="stats">
          <Stat label="Rounds" value={count(status.round)} note={`of ${count(status.goal_rounds)}`} />
          <Stat label="Work done" value={compact(status.tokens)} note={`${status.counted}s`} />
          {status.loss !== undefined && <Stat label="Loss" value={status.loss.toFixed(3)} note="on held-out data" />}
        </dl>
        <CurveCharts loaded={curves} counted={status.counted}>
          Download the curves as{" "}
          <a href={apiUrl(route)} rel="nofollow">
            JSON
          </a>
          .
        </CurveCharts>
      </Section>
      {status.state !== "finished" && (
        <Section title="Lend your computer">
          <Copyable text={`potluck join ${root}c/${status.campaign}`} label="the command" />
        </Section>
      )}
    </>
  );
}

export function Backbone(): VNode {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setTicks((before) => before + 1), refreshMilliseconds);
    return () => clearInterval(timer);
  }, []);
  const status = useApi<Status>(`/c/${location.pathname.split("/").filter(Boolean).at(-1)}/v1/status`, ticks);
  return (
    <>
      <header class="top">
        <span class="brand">
          <img src="assets/icon.svg" alt="" width="28" height="28" />
          Potluck
        </span>
      </header>
      <main>{status.data ? <Standing status={status.data} /> : <Pending of={status} />}</main>
      <footer>This backbone keeps a checked copy of the campaign, and relays for its volunteers.</footer>
    </>
  );
}

import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { apiUrl, useApi } from "../api";
import { bytes, compact, count, energy, gpuTime, when } from "../format";
import { Choice, Pending, RelativeLink, Section, Stat } from "../parts/basics";
import { CurveCharts } from "../parts/Curves";
import { Story } from "../parts/Story";
import type { Campaign, Curves, Feed } from "../types";
import { sayData, sayModel } from "../words";
import { Join } from "./Join";
import { Pledges } from "./Pledges";

function Charts({ campaign: { id, live, about } }: { campaign: Campaign }): VNode {
  return (
    <CurveCharts loaded={useApi<Curves>(`campaigns/${id}/curves`, live.entries)} counted={about.data.counted}>
      Download the curves as <a href={apiUrl(`campaigns/${id}/curves.csv`)}>CSV</a> or{" "}
      <a href={apiUrl(`campaigns/${id}/curves.tfevents`)}>TensorBoard events</a>.
    </CurveCharts>
  );
}

function Figures({ campaign: { live, about } }: { campaign: Campaign }): VNode {
  const { sent_bytes: sent, plain_bytes: plain, watt_hours: wattHours } = live.totals;
  const audits = live.audits_failed > 0 ? `${count(live.audits_failed)} failed` : "work redone to check it";
  return (
    <dl class="stats">
      <Stat
        label="Work done"
        value={compact(live.tokens)}
        note={`${about.data.counted}s, or ${gpuTime(live.delivered_hours)}`}
      />
      {live.tokens_per_second !== null && (
        <Stat label="Speed" value={compact(live.tokens_per_second)} note={`${about.data.counted}s a second`} />
      )}
      <Stat
        label="Upload saved"
        value={bytes(Math.max(0, plain - sent))}
        note={sent > 0 ? `${count(Math.round(plain / sent))} times less than plain gradients` : "by compression"}
      />
      <Stat label="Energy" value={energy(wattHours)} note="a rough estimate" />
      {about.audited && <Stat label="Audits passed" value={count(live.audits_passed)} note={audits} />}
    </dl>
  );
}

function News({ campaign: { id, live } }: { campaign: Campaign }): VNode {
  const [shown, setShown] = useState<"all" | "notable">("all");
  const [before, setBefore] = useState<number>();
  const loaded = useApi<Feed>(
    `campaigns/${id}/feed?notable=${shown === "all" ? 0 : 1}&before=${before ?? ""}`,
    live.entries,
  );
  const all = loaded.data?.events ?? [];
  const events = all.slice(0, 8);
  return (
    <Section title="News">
      <Choice
        label="News to show"
        options={{ all: "Everything", notable: "Milestones" }}
        value={shown}
        onChange={(value) => {
          setShown(value);
          setBefore(undefined);
        }}
      />
      {!loaded.data && <Pending of={loaded} />}
      <ul class="feed">
        {events.map((event) => (
          <li key={event.number} class={event.kind}>
            <span>{event.text}</span>
            <small>{event.date > 0 ? when(event.date) : `round ${event.round}`}</small>
          </li>
        ))}
      </ul>
      <p class="row">
        {before !== undefined && <button onClick={() => setBefore(undefined)}>Newest</button>}
        {all.length > events.length && <button onClick={() => setBefore(events.at(-1)?.number)}>Older</button>}
      </p>
    </Section>
  );
}

export function Overview({ campaign }: { campaign: Campaign }): VNode {
  const { about, story, parent, forks } = campaign;
  return (
    <div class="columns">
      <div>
        <Section title="About">
          {story.text && <Story text={story.text} />}
          <div class="pair">
            <div>
              <h3>The model</h3>
              <p>{sayModel(about)}</p>
            </div>
            <div>
              <h3>The data</h3>
              <p>{sayData(about)}</p>
            </div>
          </div>
        </Section>
        <Section title="How it is going">
          <Figures campaign={campaign} />
          <Charts campaign={campaign} />
        </Section>
        <News campaign={campaign} />
      </div>
      <div>
        <Join campaign={campaign} />
        <Pledges campaign={campaign} />
        {(parent ?? forks.length > 0) && (
          <Section title="Lineage">
            <ul class="plain">
              {parent && (
                <li>
                  Forked from <RelativeLink relative={parent} /> at its round {count(parent.round)}
                </li>
              )}
              {forks.map((fork) => (
                <li>
                  <RelativeLink relative={fork} /> was forked from round {count(fork.round)}
                </li>
              ))}
            </ul>
          </Section>
        )}
      </div>
    </div>
  );
}

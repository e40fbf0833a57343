// What all of a campaign's pages have at their top.
import type { VNode } from "preact";

import { useApi, useLive, useVisit } from "../api";
import { count, duration, percent, sentence, when } from "../format";
import { Cover, Meter, Pending, RelativeLink, Stat, StateChip } from "../parts/basics";
import { SignInHint } from "../parts/Form";
import { root, useTitle } from "../router";
import type { Campaign, Live } from "../types";
import { sayGoal, summaryOf } from "../words";
import { Learn } from "./Learn";
import { Manage } from "./Manage";
import { Overview } from "./Overview";
import { ProofPage } from "./Proof";
import { ReleasesPage } from "./Releases";
import { TreePage } from "./Tree";
import { VolunteerPage } from "./Volunteer";
import { Volunteers } from "./Volunteers";

const tabs: Record<string, string> = {
  "": "Overview",
  learn: "Watch it learn",
  volunteers: "Volunteers",
  releases: "Releases",
  experts: "Experts",
  proof: "Proof",
  manage: "Manage",
};

function Finish({ live }: { live: Live }): VNode {
  if (live.state === "finished") return <Stat label="Rounds" value={count(live.round)} />;
  if (live.seconds_left === null)
    return <Stat label="To go" value={count(Math.max(0, live.goal_rounds - live.round), "round")} />;
  return (
    <Stat
      label="To go"
      value={duration(live.seconds_left)}
      note={`done about ${when(Date.now() / 1000 + live.seconds_left)}`}
    />
  );
}

function Hero({ campaign, small }: { campaign: Campaign; small: boolean }): VNode {
  const { id, live, about, parent } = campaign;
  const finished = live.state === "finished";
  const showJoin = () => setTimeout(() => document.getElementById("join")?.focus(), 50);
  return (
    <div class={small ? "hero small" : "hero"}>
      {!small && <Cover id={id} picture={campaign.picture} />}
      <div>
        <p class="row">
          <StateChip live={live} />
          {parent && (
            <span class="muted">
              A fork of <RelativeLink relative={parent} />
            </span>
          )}
        </p>
        <h1>
          <bdi>{campaign.title}</bdi>
        </h1>
        {!small && <p class="lead">{campaign.story.summary || summaryOf(about.model, about.data)}</p>}
        <Meter share={live.progress} label="Progress" />
        <p class="muted">
          <strong>{percent(live.progress)}</strong> of the goal: {sayGoal(about)}
        </p>
        {!small && (
          <>
            <dl class="stats">
              {!finished && (
                <Stat label="Machines now" value={count(live.machines)} note={`with ${count(live.gpus, "GPU")}`} />
              )}
              <Stat label="Volunteers" value={count(live.contributors)} note={finished ? "trained it" : "so far"} />
              <Finish live={live} />
            </dl>
            <p class="row">
              {finished ? (
                <a class="button primary" href={`c/${id}/releases`}>
                  Get the model
                </a>
              ) : (
                <button class="primary" onClick={showJoin}>
                  Lend your computer
                </button>
              )}
              <a class="button" href={`c/${id}/learn`}>
                {finished ? "Try it" : "See it improve"}
              </a>
            </p>
          </>
        )}
      </div>
    </div>
  );
}

function Tab({ campaign, path: [tab, key] }: { campaign: Campaign; path: string[] }): VNode {
  if (tab === "learn") return <Learn campaign={campaign} />;
  if (tab === "volunteers")
    return key ? <VolunteerPage key={key} campaign={campaign} volunteer={key} /> : <Volunteers campaign={campaign} />;
  if (tab === "releases") return <ReleasesPage campaign={campaign} />;
  if (tab === "experts") return <TreePage campaign={campaign} />;
  if (tab === "proof") return <ProofPage campaign={campaign} />;
  return tab === "manage" ? <Manage campaign={campaign} /> : <Overview campaign={campaign} />;
}

export function CampaignPage({ id, path }: { id: string; path: string[] }): VNode {
  const { session } = useVisit();
  const { live, lost } = useLive(id);
  const loaded = useApi<Campaign>(`campaigns/${id}`, live && [live.edition, live.revision, live.releases].join());
  const tab = path[0] && Object.hasOwn(tabs, path[0]) ? path[0] : "";
  useTitle([tab && tabs[tab], loaded.data?.title, "Potluck"].filter(Boolean).join(" · "));
  if (loaded.error?.status === 404) {
    return (
      <div class="narrow">
        <h1>This campaign is private, or is not here</h1>
        <div class="panel">
          {session.delegate ? (
            <p>Check the link with its owner.</p>
          ) : (
            <SignInHint to="see a private campaign" link={`${root}c/${id}`} />
          )}
        </div>
      </div>
    );
  }
  if (!loaded.data) return <Pending of={loaded} />;
  const campaign = { ...loaded.data, live: live ?? loaded.data.live };
  const manages = campaign.you.moderator !== null || session.operator;
  return (
    <>
      {lost && (
        <p class="notice" role="status">
          The hub is out of reach, so these figures may be old. Trying again…
        </p>
      )}
      <Hero campaign={campaign} small={tab !== ""} />
      {campaign.live.state === "paused" && <p class="notice">{sentence(campaign.live.message ?? "paused")}.</p>}
      <nav class="tabs" aria-label="Campaign">
        {Object.entries(tabs)
          .filter(([name]) => (name !== "manage" || manages) && (name !== "experts" || campaign.live.swaps > 0))
          .map(([name, label]) => (
            <a key={name} href={`c/${id}${name && "/"}${name}`} aria-current={name === tab ? "page" : undefined}>
              {label}
            </a>
          ))}
      </nav>
      <Tab campaign={campaign} path={path} />
    </>
  );
}

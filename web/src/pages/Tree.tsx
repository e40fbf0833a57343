// The tree of experts. Each niche's children are fetched when it is opened, as a tree may have thousands.
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { useApi } from "../api";
import { count, shellWord } from "../format";
import { Copyable, Pending, Section } from "../parts/basics";
import { root } from "../router";
import type { Branch, Campaign, Niche } from "../types";

const mostShownAtOnce = 40;

function useBranch({ id, live }: Campaign, path: string) {
  return useApi<Branch>(`campaigns/${id}/tree?niche=${encodeURIComponent(path)}`, live.swaps);
}

function Children(props: { campaign: Campaign; path: string; opens: boolean }): VNode {
  const loaded = useBranch(props.campaign, props.path);
  if (!loaded.data) return <Pending of={loaded} />;
  return (
    <ul>
      {loaded.data.children.map((niche) => (
        <Limb
          {...props}
          key={niche.name}
          niche={niche}
          path={props.path ? `${props.path}/${niche.name}` : niche.name}
        />
      ))}
    </ul>
  );
}

function Limb({ niche, ...props }: { campaign: Campaign; niche: Niche; path: string; opens: boolean }): VNode {
  const [open, setOpen] = useState(props.opens);
  return (
    <li>
      <div class="niche">
        <strong>{niche.name}</strong>
        <small>
          loss {niche.loss.toFixed(3)}, from {niche.before.toFixed(3)} · by <code>{niche.author.slice(0, 8)}</code>
        </small>
        {niche.below > 0 && (
          <button type="button" aria-expanded={open} onClick={() => setOpen(!open)}>
            {count(niche.below)} below
          </button>
        )}
      </div>
      {open && niche.below > 0 && <Children {...props} />}
    </li>
  );
}

export function TreePage({ campaign }: { campaign: Campaign }): VNode {
  const loaded = useBranch(campaign, "");
  if (!loaded.data) return <Pending of={loaded} />;
  const { below } = loaded.data;
  const link = shellWord(`${root}c/${campaign.id}`);
  return (
    <div class="columns">
      <Section title="The tree of experts">
        <p class="muted">
          A text goes down from the base for as long as a niche is clearly its kind, and gets that niche's expert. A
          lower loss is better.
        </p>
        <div class="tree">
          <div class="niche">
            <strong>The base</strong>
            <small>{count(below, "expert")}</small>
          </div>
          <Children campaign={campaign} path="" opens={below <= mostShownAtOnce} />
        </div>
      </Section>
      <div>
        <Section title="Using it">
          <Copyable
            text={`potluck generate ${link} --tree --show-route --prompt "Once upon"`}
            label="the command to write"
          />
        </Section>
        <Section title="Adding yours">
          <p>
            Train LoRA adapters for the base on your own text, and offer them. They take a niche's place only if they
            are better on its held-out text.
          </p>
          <Copyable
            text={`potluck expert add ${link} mine --niche recipes --data recipes.txt`}
            label="the command to offer"
          />
        </Section>
      </div>
    </div>
  );
}

// What the API yields. openapi.json describes each field.

export interface HubInfo {
  starters: "operator" | "approval" | "anyone";
  source_url: string;
  templates: string[];
  quotas: { campaigns_each: number; disk: number; memory: number };
}

export interface Envelope {
  signer: string;
  term: number;
  signature: string;
  text: string;
}

export interface Session {
  keys: string[];
  delegate: string | null;
  grants: Envelope[];
  operator: boolean;
}

export interface Model {
  family: "gpt2" | "llama" | "albert" | "resnet" | "mlp" | "graph" | "own";
  task: "next_token" | "masked" | "classify" | "regress" | "swav" | "own";
  parameters: number;
  trained: number;
  base: string | null;
  base_licence: string;
}

export interface Data {
  kind: "text" | "conversations" | "images" | "table" | "own";
  source: "shared" | "local";
  counted: string;
  tokens: number;
  held_out: number;
  bytes: number;
  shards: number;
  classes: string[];
  class_count: number;
}

export interface About {
  name: string;
  licence: string;
  model: Model;
  data: Data;
  needs: {
    memory: number;
    disk: number;
    first_download: number;
    upload_rate: number;
    download_rate: number;
    hub_memory: number;
    hub_disk: number;
    volunteers: number;
    seconds: number;
  };
  goal: { rounds: number; tokens: number | null; loss: number | null; accuracy: number | null; gpu_hours: number };
  recipe: { learning_rate: number; batch: number; traffic: string };
  admission: "open" | "invite" | "vouched";
  audited: boolean;
  privacy: { secure_sum: boolean; threshold: number; epsilon: number };
  pledged_hours: number;
  releases: { every: number; keep: number; access: "public" | "contributors"; credit: number };
}

export interface Live {
  state: "running" | "paused" | "finished";
  message: string | null;
  paused_by_owner: boolean;
  approval: "approved" | "awaited" | "suspended";
  round: number;
  goal_rounds: number;
  tokens: number;
  progress: number;
  seconds_left: number | null;
  tokens_per_second: number | null;
  machines: number;
  gpus: number;
  contributors: number;
  loss: number | null;
  accuracy: number | null;
  pledged_hours: number;
  delivered_hours: number;
  audits_passed: number;
  audits_failed: number;
  releases: number;
  swaps: number;
  totals: { sent_bytes: number; plain_bytes: number; watt_hours: number; started: number };
  entries: number;
  evaluations: number;
  edition: number;
  term: number;
  revision: number;
}

export interface Card {
  id: string;
  title: string;
  summary: string;
  picture: string | null;
  listed: boolean;
  own: boolean;
  model: Model;
  data: Data;
  live: Live;
}

export interface Relative {
  id: string | null;
  title: string;
  round: number;
  link: string | null;
}

export interface Campaign {
  id: string;
  title: string;
  story: { title: string; summary: string; text: string };
  picture: string | null;
  owner: string;
  about: About;
  live: Live;
  parent: Relative | null;
  forks: Relative[];
  you: { owner: boolean; moderator: string | null; has_earned_releases: boolean; pledged_hours: number };
}

export interface Curves {
  training: { round: number[]; loss: (number | null)[]; volunteers: number[]; tokens_per_second: (number | null)[] };
  held_out: { round: number[]; loss: (number | null)[]; accuracy: (number | null)[] };
}

export interface Candidate {
  share: number | null;
  loss: number | null;
}

export interface Feed {
  events: { number: number; round: number; date: number; kind: string; text: string }[];
  bans: { key: string; reason: string }[];
  heals: {
    cause: string;
    done: boolean;
    problem: string | null;
    entry: number | null;
    candidates: Candidate[];
    chosen: Candidate | null;
  }[];
}

export interface Guess {
  text: string;
  chance: number | null;
}

export interface Frame {
  round: number;
  loss: number | null;
  accuracy: number | null;
  sample: string;
  guesses: Guess[];
}

export interface Showcase {
  prompt: string;
  prompts: string[];
  header: string;
  frames: Frame[];
  examples: { text: string; image: boolean; truth: string; question: string }[];
}

export interface Place {
  key: string;
  name: string;
  team: string;
  rank: number;
  tokens: number;
  recent: number;
  machines: number;
}

export interface Leaderboard {
  count: number;
  volunteers: Place[];
  teams: { name: string; members: number; tokens: number; recent: number }[];
}

export interface Volunteer extends Place {
  units: number;
  first_round: number;
  gpu_hours: number;
  pledged_hours: number;
  withdrawn: boolean;
  days: { date: number; tokens: number }[];
}

export interface Releases {
  bytes: number;
  releases: {
    number: number;
    round: number;
    weights: string;
    loss: number | null;
    accuracy: number | null;
    tainted: boolean;
  }[];
}

export interface Supporters {
  pledge_count: number;
  pledges: { key: string; name: string; hours: number; delivered_hours: number }[];
  endorsements: { key: string; name: string; comment: string; revision: number; delivered_hours: number }[];
}

export interface Shard {
  hash: string;
  bytes: number;
  tokens: number;
}

export interface Proof {
  founder: string;
  hub_key: string;
  signature: string;
  first_weights: string;
  train: Shard[];
  held_out: Shard[];
}

export interface Plan {
  campaign: string;
  about: About;
  changes: string;
  to_sign: string[];
  manifest: string;
  revision: number;
}

export interface Draft {
  id: string;
  files: Record<string, number>;
  most_bytes: number;
  busy: boolean;
  problem: string | null;
  plan: Plan | null;
}

export interface Niche {
  name: string;
  author: string;
  loss: number;
  before: number;
  below: number;
}

export interface Branch {
  below: number;
  children: Niche[];
}

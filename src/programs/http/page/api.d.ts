// The parts of the API that the page reads. Only the type checker reads this.

export interface Score {
  error: number;
  baseline: number;
  guess: "last_value" | "mean" | "usual_day" | "last_week" | "other_forecast" | "commonest_class" | "commonest_word";
  coverage: number | null;
}

export interface Verdict {
  beats_baseline: boolean;
  is_worse: boolean;
  text: string;
}

export interface Dropped {
  reason: string;
  count: number;
  example: string;
}

export interface Alarm {
  state: "on" | "off";
  id: number;
  ended?: "recovered" | "accepted" | "removed";
  reason: string;
  acknowledged?: { time: string; by: string } | null;
  field: string;
  since: string;
  until?: string | null;
  text: string;
}

export interface SourceChart {
  field: string;
  unit: string | null;
  angle: boolean;
  above: number | null;
  below: number | null;
  given: string[];
  values: [string, number][];
  hourly: boolean;
  expected: [string, [number, number, number]][];
}

export interface Watched {
  charts: SourceChart[];
  alarms: Alarm[];
}

export type State = "waiting" | "warming_up" | "predicting" | "stale";

export interface Instance {
  key: string;
  name: string;
  state: State;
  activity: string;
  readings: number;
  learned: number;
  waiting_for: string[];
  is_frozen: boolean;
  last_reading: string | null;
  dropped: Dropped[];
  score: Score | null;
  verdict: Verdict | null;
  simple_verdict: Verdict | null;
  headline: string | null;
  outlook: { period: string; total: number; mean: number; min: number; max: number; adds_up: boolean } | null;
  other_forecast: { share: number } | null;
  pass: number;
  fallbacks: number;
  value: number | string | null;
  unusual: boolean;
  fleet_distance: number | null;
  following: string[];
  node: string | null;
  watch: { armed: boolean; alarm: Alarm | null; shelved_until: string | null } | null;
}

export type Counts = Record<State | "instance_count" | "no_better", number>;

export interface Model extends Counts {
  name: string;
  kind: "estimate" | "classifier" | "forecast" | "themes" | "watch";
  watch: { up: number } | null;
  purpose: string;
  census: string;
  unit: string | null;
  angle: boolean;
  timezone: string;
  total_unit: string | null;
  threshold: string | null;
  classes: string[];
  fleet: boolean;
  scored: number;
  problems: string[];
  awaited: string[];
  found: (Counts & { in_alarm: number }) | null;
  dropped: Dropped[];
  verdict: Verdict | null;
  matching: number;
  instances: Instance[];
}

export interface Point {
  time: string;
  observed: number | null;
  predicted: number | null;
  lower: number | null;
  upper: number | null;
  ahead_seconds: number | null;
  day_before: number | null;
  other: number | null;
}

export interface UnusualReading {
  time: string;
  value: number;
  withheld: boolean;
}

export interface Total {
  value: number;
  lower: number | null;
  upper: number | null;
}

export interface Prediction {
  time: string;
  issued: string;
  lower?: number | null;
  upper?: number | null;
  curve?: { time: string; value: number; lower: number | null; upper: number | null }[];
  totals?: { today?: Total; tomorrow?: Total };
  crossing?: {
    probability: number | null;
    time: string | null;
    earliest: string | null;
    latest: string | null;
  };
  probabilities?: Record<string, number>;
}

export interface Answer extends Prediction {
  value: number | string;
  why?: Record<string, number>;
  totals?: Partial<Record<"today" | "tomorrow", Total & { why: Record<string, number> }>>;
  text: string;
  warnings: string[];
}

export interface Input {
  name: string;
  kind: "number" | "word" | "switch" | "angle";
  ahead: boolean;
  value: [string, number | null][] | number | string | null;
  words: string[];
}

export interface InputResponse {
  input: string;
  points: [number | string, number][];
  text: string;
}

export interface Themes {
  words: string[][];
  shares: [string, number[]][];
  unusual: [string, string][];
}

export interface Detail {
  now: string;
  past: Point[];
  mean_seconds: number | null;
  unusual: UnusualReading[];
  ahead: Point[];
  other_ahead: [string, number][];
  scores: [string, Score][];
  importance: [string, number][];
  themes: Themes | null;
  watched: Watched | null;
  latest: Prediction | null;
  answer: Answer | null;
  inputs: Input[];
  responses: InputResponse[];
}

export interface NodeHealth {
  name: string;
  partitions: number[];
  intake: boolean;
  leaving: boolean;
  instances: number;
}

export interface ClusterHealth {
  node: string;
  nodes: NodeHealth[];
}

export interface Overview {
  version: string;
  now: string;
  health: {
    broker: string;
    uptime_seconds: number;
    messages_received: number;
    predictions_published: number;
    predictions_dropped: number;
    weather: "home_assistant" | "open_meteo" | null;
    cluster: ClusterHealth | null;
  };
  problems: string[];
  alarms: (Alarm & { model: string; key: string; name: string; shelved_until: string | null })[];
  matching_alarms: number;
  takes_commands: boolean;
  edits_models: boolean;
  models: Model[];
}

export interface CloseUp extends Overview {
  detail: Detail;
}

export interface Sensor {
  topic: string;
  name: string | null;
  field: string;
  devices: number;
  latest: string;
  unit: string | null;
  table: string;
}

export interface Heard {
  sensors: Sensor[];
  matching: number;
}

export interface Checked {
  model: string | null;
  lines: string[];
  state: string;
}

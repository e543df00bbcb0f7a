// The parts of the REST API's answers that the dashboard reads.

type Role = "viewer" | "operator" | "admin";
type Identity = { actor: string; role: Role; clusters: string[] | null };
type Page<T> = { items: T[]; next: string | null };
type PodRef = { namespace: string; name: string; uid: string };
type Named = { namespace: string; name: string };

type BlockerGroup = {
  code: string;
  nodes: string[];
  node_count: number;
  pod_count: number;
  since: string;
  message: string;
  remedy: string;
  hopeless: boolean;
  routine: boolean;
};

type Drain = {
  id: string;
  health: { code: string; since: string | null; needs_attention: boolean };
  actions: string[];
  version: number;
  cluster: string;
  requester: string;
  requested_at: string;
  ended_at: string | null;
  request: { nodes?: string[]; selector?: string; reason?: string; mode: string; labels?: Record<string, string> };
  progress: {
    nodes: Record<"total" | "queued" | "draining" | "done" | "released" | "gone" | "failed" | "cancelled", number>;
    pods: Record<"total" | "pending" | "replacing" | "terminating" | "gone" | "left" | "unconfirmed", number>;
  };
  blocker_groups: BlockerGroup[];
  blocker_group_count: number;
  warnings: { code: string; node: string | null; message: string }[];
  warning_count: number;
  error: string | null;
};

type DrainNode = {
  name: string;
  phase: string;
  timeline: { phase: string; since: string }[];
  pods: Drain["progress"]["pods"];
  blockers: { hopeless: boolean; routine: boolean }[];
  handed_over_to: string | null;
};

type DrainPod = PodRef & { node: string; state: string; action: string; reason: string };

type DrainEvent = {
  seq: number;
  type: string;
  time: string;
  actor: string;
  node: string | null;
  pod: PodRef | null;
  data: Record<string, unknown>;
};

type Plan = {
  nodes: string[];
  accepted: boolean;
  refused: (PodRef & { fields: string[]; message: string })[];
  can_finish: boolean;
  rounds: number;
  pods: (PodRef & { node: string; action: string; message: string; method: string | null; round: number | null })[];
  budgets: (Named & {
    pods: number;
    allowed: number;
    can_go: boolean;
    at_once: boolean;
    blocking_pod: PodRef | null;
  })[];
  blocker_groups: BlockerGroup[];
  downtime: { namespace: string; workload: { kind: string; name: string } | null; pod: PodRef; loses: string }[];
  warnings: Drain["warnings"];
  capacity: { fits: boolean; remaining_nodes: number; homeless: PodRef[] };
};

/** A schema of the OpenAPI document. */
type Schema = {
  $ref?: string;
  type?: string | string[];
  enum?: string[];
  oneOf?: Schema[];
  properties?: Record<string, Schema>;
  description?: string;
  default?: unknown;
  "x-default"?: string;
};

type Tone = "good" | "busy" | "warn" | "bad" | "idle";
type Child = Node | string | number | false | null | undefined | Child[];

/** What a view is given: who is signed in, and a signal that fires when the user leaves the view. */
type Context = { me: Identity; signal: AbortSignal };

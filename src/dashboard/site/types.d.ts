// What the gateway sends to the pages. Times and durations are in milliseconds, and null if they
// are not set or are unlimited. Memory is in MiB unless its name says otherwise.

type Phase = "running" | "waiting" | "ended";
type Health = "idle" | "mixed" | "full" | "drained" | "down" | "off";
type Moment = number | null;

interface SignIn {
  user: string;
  cluster: string;
  hidesJobs: boolean;
  hidesNodes: boolean;
}

interface Capacity {
  cpus: number;
  heldCpus: number;
  memory: number;
  heldMemory: number;
  gpus: number;
  heldGpus: number;
  faultyGpus: number;
  gpuBusy: number | null;
  nodes: Record<Health, number>;
}
interface Counts {
  running: number;
  waiting: number;
}
interface PartitionLine extends Capacity, Counts {
  name: string;
  state: string;
  limit: Moment;
}
interface Overview extends Capacity, Counts {
  waitingSince: Moment;
  partitions: PartitionLine[];
  reasons: { name: string; jobs: number }[];
  users: (Counts & { name: string; cpus: number; gpus: number })[];
}
interface TrendPoint extends Counts {
  time: number;
  cpus: number;
  gpus: number;
  memory: number;
}
interface Trend {
  points: TrendPoint[];
}

/** `page` names the job's page. `elapsed` is as of `asOf`. */
interface JobName {
  page: string;
  id: string;
  name: string;
  user: string;
}
interface Timed {
  state: string;
  elapsed: number;
  asOf: number;
  limit: Moment;
  start: Moment;
  end: Moment;
}
interface JobLine extends JobName, Timed {
  account: string;
  partition: string;
  place: string;
  phase: Phase;
  priority: number;
  cpus: number;
  gpus: number;
}
interface Portion {
  total: number;
  first: number;
  partitions: string[];
}
interface Queue extends Portion {
  counts: Record<Phase, number>;
  jobs: JobLine[];
  accounts: string[];
  users: string[];
}

interface Gpu {
  number: number;
  model: string;
  fault: string;
  held: boolean;
  memory: number;
  busy: number | null;
  usedMemory: number | null;
  jobs: JobName[];
}
interface NodeCard {
  name: string;
  state: string;
  reason: string;
  health: Health;
  cpus: number;
  heldCpus: number;
  memory: number;
  heldMemory: number;
  gpus: Gpu[];
  users: { name: string; cpus: number }[];
}
/** `map` has a digit for each node that was found: the place of its health in HEALTHS. */
interface Nodes extends Portion {
  map: string;
  nodes: NodeCard[];
}
interface Tenant extends JobLine {
  cpusHere: number;
  gpusHere: number;
}
interface NodeDetails extends NodeCard {
  jobs: Tenant[];
  partitions: string[];
  features: string[];
  load: number;
  booted: Moment;
  comment: string;
  reservation: string;
}
interface TimelineRow {
  name: string;
  health: Health;
  cpus: number;
  gpus: number;
  jobs: Tenant[];
  reservations: { name: string; start: number; end: Moment }[];
}
interface Timeline extends Portion {
  nodes: TimelineRow[];
}

interface Job extends Timed {
  id: string;
  name: string;
  comment: string;
  reason: string;
  phase: Phase;
  exit: string;
  started: boolean;
  held: boolean;
  attempt: number;
  isOwn: boolean;
  mayChange: boolean;
  user: string;
  account: string;
  qos: string;
  partition: string;
  priority: number;
  reservation: string;
  dependencies: string;
  command: string;
  folder: string;
  output: string;
  error: string;
  submitted: number;
  nodeCount: number;
  cpus: number;
  memory: number;
  gres: string;
  nodes: string;
  firstNode: string;
}
interface Explanation {
  findings: { text: string; time: Moment; isItem: boolean }[];
  remedies: { text: string; command: string; startsNow: boolean }[];
}
interface Step {
  id: string;
  name: string;
  state: string;
  exit: string;
  elapsed: number;
  cpuUsed: number;
  memoryBytes: number;
}
interface Efficiency {
  whole: boolean;
  cpuUsed: number;
  cpuGiven: number;
  memoryBytes: number;
  memoryGiven: number;
  gpus: number;
  gpuBusy: number | null;
  gpuGiven: number;
  gpuMemoryBytes: number;
  stepCount: number;
  steps: Step[];
}
/** With a `problem`, it has only `final` besides. Offsets count bytes. */
interface Output {
  final: boolean;
  problem: string;
  source: string;
  text: string;
  offset: number;
  next: number;
}

interface Holder {
  account: string;
  user: string;
}
interface Share extends Holder {
  partition: string;
  depth: number;
  shares: number | null;
  entitled: number;
  taken: number;
  fairShare: number | null;
}
interface Usage {
  problem: string;
  shares: Share[];
  used: (Holder & { depth: number; cpuSeconds: number; gpuSeconds: number })[];
  jobs: (Holder & Counts)[];
}

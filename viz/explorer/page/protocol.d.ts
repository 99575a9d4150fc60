// What the page asks of Python, and what it gets. Variables and states go by their positions.

/** The text of explorer.css, which document.py puts before the modules. */
declare const STYLE: string;

type View = "factors" | "network";
type Pane = "details" | "messages" | "engines";
type FileKind = "evid" | "tex" | "html";
type Point = [x: number, y: number];
type Box = [left: number, top: number, width: number, height: number];

/**
 * A variable is in one of these states, if there are any. It is weighted while the likelihoods hold
 * that Python was given for it.
 */
type Finding = [variable: number, states: number[], weighted: boolean];

interface Model {
  title: string;
  /** For the names of saved files. */
  stem: string;
  view: View;
  engine: string;
  /** A variable that has a mean has the `numbers` of its states. */
  variables: { name: string; label: string; states: string[]; numbers: number[] | null }[];
  factors: Record<string, { title: string; scope: number[] }>;
  /** Those of a window chain. */
  labels: number[];
}

/** Colours are the names of CSS variables. */
interface Look {
  kind: "variable" | "factor" | "input" | "gap";
  fill: string;
  outline: string;
  dashed: boolean;
}

interface Shape extends Look {
  box: Box;
  radius: number;
  text?: string;
  textAt?: Point;
  caption?: string;
  captionAt?: Point;
  dots?: Point[];
  factor?: number;
  /** The variable of a unary factor, or of a dropped term. */
  owner?: number;
}

/** A state, or a bin of a histogram. */
type Choice = [label: string, states: number[]];

interface VariableShape extends Shape {
  variable: number;
  card: boolean;
  panel: Box;
  choices: Choice[];
  /** The last is for the mean, if it has one. */
  rows: [x: number, y: number, length: number, right: number][];
}

interface Line {
  path: string;
  head: string;
  colour: string;
  dashed: boolean;
}

interface Picture {
  frame: Box;
  nodes: (Shape | VariableShape)[];
  edges: Line[];
  legend: (Look & { text: string })[];
}

/** What is out of reach is null. */
interface Answer {
  findings: Finding[];
  /** Whether the MAP was asked for. */
  marks: boolean;
  values: (number[] | null)[];
  best: number[] | null;
  logZ: number | null;
  engine: string;
  notes: string[];
}

/** A number is the log of what is to be shown, and null is the log of zero. */
type Cell = string | number | null;

interface Sheet {
  title: string;
  head: string[];
  /** How many columns name the rows. */
  keys: number;
  rows: Cell[][];
  notes: string[];
}

interface FactorTable {
  /** What a gate, a sparse factor or a constraint means, and its own numbers. */
  rule: string;
  own: Sheet | null;
  /** Its dense table, if that is shown. The last variable runs fastest. */
  logs: (number | null)[];
  asLogs: boolean;
  note: string;
}

/** A step's index, or the variable whose marginal it works out. */
type Place = number | { variable: number };

interface Step {
  engine: string;
  index: number;
  count: number;
  title: string;
  text: string;
  /** What it multiplies: each a factor, or the result of the step that has the index `page`. */
  terms: { symbol: string; text: string; factor?: number; page?: number }[];
  sheets: Sheet[];
  source: number[];
  target: number[];
  arrows: Line[];
}

/** By name: the arguments, and the result. All that depends on evidence carries the findings. */
interface Asks {
  model: [{}, Model];
  picture: [{ view: View }, Picture];
  table: [{ factor: number }, FactorTable];
  offsets: [{ variable: number }, Sheet];
  /** The answer that any page was given last, for a new page to start with. */
  latest: [{}, Answer];
  answer: [{ findings: Finding[]; marks: boolean }, Answer];
  /** An engine's obstacle is why it doesn't fit, or empty. */
  step: [
    { findings: Finding[]; engine: string; place: Place; view: View },
    { obstacles: Record<string, string>; step: Step | null },
  ];
  compare: [{ findings: Finding[] }, Sheet];
  file: [{ findings: Finding[]; marks: boolean; kind: FileKind; view: View }, string];
}

type Ask = <Name extends keyof Asks>(name: Name, given: Asks[Name][0]) => Promise<Asks[Name][1]>;
type Reply = { result: any } | { error: string; conflict?: number[] };

/** A server, a notebook, or the replies that were saved in the page. */
interface Host {
  isLive: boolean;
  /** Where a `Memory` outlasts a reload. */
  memory?: Storage;
  send(request: { ask: string }): Promise<Reply>;
}

type Outlook = [x: number, y: number, scale: number] | null;
type Chosen = { variables: number[]; factor?: number };

interface Memory {
  findings: Finding[];
  marks: boolean;
  view: View;
  outlook: Outlook;
  chosen: Chosen;
  pane: Pane;
  isWide: boolean;
  theme: string;
  engine: string;
  place: Place;
}

/** What the parts of the page can have the whole do. Each action waits for those before it. */
interface Actions {
  ask: Ask;
  run(action: () => Promise<unknown>): void;
  toggle(finding: Finding): void;
  retractAll(): void;
  step(place: () => Place): void;
  showVariable(variable: number, reveal?: boolean): void;
  showFactor(factor: number): void;
  openDetails(): void;
}

/** The part of anywidget's model that we use. */
interface WidgetModel {
  send(message: unknown): void;
  on(event: "msg:custom", listener: (message: { id: string; reply: Reply }) => void): void;
  off(event: "msg:custom", listener: (message: { id: string; reply: Reply }) => void): void;
}

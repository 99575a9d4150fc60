// What the page asks of Python, and what it gets. Variables and states go by their positions.

/** The text of explorer.css, which document.py puts before the modules. */
declare const STYLE: string;

type View = "factors" | "network";
type Point = [x: number, y: number];
type Box = [left: number, top: number, width: number, height: number];

interface Model {
  title: string;
  view: View;
  variables: { name: string; label: string; states: string[] }[];
  factors: Record<string, { title: string; scope: number[] }>;
  /** Those of a window chain. */
  labels: number[];
  /** Those whose messages can be stepped through. */
  engines: string[];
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

interface VariableShape extends Shape {
  variable: number;
  card: boolean;
  panel: Box;
  labels: string[];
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

interface Answer {
  /** Soft evidence has no state. */
  findings: { variable: number; state: number | null; text: string }[];
  values: number[][];
  texts: string[][];
  best: number[] | null;
  marksMap: boolean;
  logZ: number;
  change: number | null;
  engine: string;
  notes: string[];
}

interface FactorTable {
  /** The last variable runs fastest, and null is the log of zero. */
  logs: (number | null)[];
  asLogs: boolean;
  note: string;
}

interface Report {
  head: string[];
  rows: string[][];
  notes: string[];
}

interface Step {
  index: number;
  title: string;
  source: number[];
  target: number[];
  scope: string;
  cells: [label: string, value: number][];
  rest: number;
  arrows: Line[];
}

/** By name: the arguments, and the result. */
interface Asks {
  model: [{}, Model];
  picture: [{ view: View }, Picture];
  answer: [{}, Answer];
  observe: [{ variable: number; state: number | null }, Answer];
  clear: [{}, Answer];
  mark: [{ on: boolean }, Answer];
  table: [{ factor: number }, FactorTable];
  offsets: [{ variable: number }, Report];
  step: [{ engine: string; index: number; view: View }, { count: number; step: Step | null }];
  compare: [{}, Report];
  file: [{ kind: "evid" | "tex" | "html"; view: View }, string];
}

type Ask = <Name extends keyof Asks>(name: Name, given: Asks[Name][0]) => Promise<Asks[Name][1]>;
type Reply = { result: any } | { error: string; conflict?: number[] };

/** A server, a notebook, or the replies that were saved in the page. */
interface Host {
  isLive: boolean;
  send(request: { ask: string }): Promise<Reply>;
}

/** What the parts of the page can have the whole do. Each action waits for those before it. */
interface Actions {
  ask: Ask;
  run(action: () => Promise<unknown>): void;
  toggle(variable: number, state: number | null): void;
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

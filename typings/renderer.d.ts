// The renderer's own types, which the JSDoc in playground/inspector/ names without an import.
// Whatever comes from Python is in the namespace `py`, which `npm run types` generates.

// Requests

type Actions = py.Requests["actions"];
type Queries = py.Requests["queries"];
type ActionName = keyof Actions;
type QueryName = keyof Queries;
/** TypeScript lets any object pass for `{}`, so a request with no arguments is closed by hand. */
type Closed<T> = keyof T extends never ? Record<string, never> : T;
type ActionArgs<N extends ActionName> = Closed<Actions[N]["arguments"]>;
type QueryArgs<N extends QueryName> = Closed<Queries[N]["arguments"]>;
type Answer<N extends QueryName> = Queries[N]["result"];

/** An error from Python, or one of the renderer's own, which may have only a message. */
type Problem = Pick<py.Problem, "message"> & Partial<py.Problem>;
type Result<T> = { answer: T; problem: null } | { answer: null; problem: Problem };
/** A result, or neither an answer nor a problem while it is awaited. */
type Awaiting<T> = Result<T> | { answer: null; problem: null };

interface Reply extends Partial<Omit<py.Reply, "problem">> {
  problem: Problem | null;
  /** What was typed when the request was sent. */
  setup: TypedSetup;
  /** Set if the request never reached the controller: the HTTP status, or 0 for no answer. */
  status?: number;
}

type Ask = <N extends ActionName>(action: N, args: ActionArgs<N>) => Promise<Reply>;
type Query = <N extends QueryName>(name: N, args: QueryArgs<N>) => Promise<Result<Answer<N>>>;
/** False once the user has done something that makes the action under way pointless. */
type IsWanted = () => boolean;

/** What `watchQuery` in queries.js takes. `A` is there so that an unknown argument is an error. */
interface QueryWatcher<N extends QueryName, A> {
  /** The arguments, or nothing. `dependsOn` is not sent: it is whatever else changes the answer. */
  args(state: State): (A & OnlyKeys<A, keyof Queries[N]["arguments"] | "dependsOn">) | false | null;
  show(result: Awaiting<Answer<N>>): void;
  /** Ask only once the arguments have stayed the same for so long. */
  waitMs?: number;
  /** Answer a repeated question from memory. */
  cache?: boolean;
}
type OnlyKeys<T, Keys> = { [K in keyof T]: K extends Keys ? unknown : never };

// State

/** What is typed for one kind of constraint. The last four fields belong to tools. */
interface Draft {
  text: string;
  /** The source that `text` was made from, before any edit. */
  source: string;
  whitespace: string;
  start: string;
  style?: string | null;
  anyOrder: boolean;
  choice?: string | null;
  only?: string | null;
  parallel?: boolean | null;
  /** The kind whose draft governs a reply that makes no call. */
  answer?: string | null;
  /** Whether `source` was made from the setup's documents. See quoting.js. */
  isOfDocuments?: boolean;
}

interface TypedConstraint {
  kind: string;
  drafts: Record<string, Draft>;
}

interface TypedSetup extends Omit<py.Setup, "constraint">, TypedConstraint {
  /** The name of a model that has turned out to have no chat template. */
  rawFor?: string;
  /** What a study does beyond a single run, and the key of the constraint that it came with. */
  scoring?: { constraint: string; lean: string; value: py.Scoring };
}

/** A file of inputs. `text` is its bytes in base64, and `read` is what Python has made of them. */
interface InputFile {
  name: string;
  text: string;
  read?: py.InputsView;
  /** The columns of right answers. */
  expected?: string[];
}

/** All that the user has typed or chosen, and the name of the example that it began as. */
type Work = Pick<State, "setup" | "maxTokens" | "tests"> & { example: string | null };

/** One entry of the history. `branch` names the run that was last made from it. */
interface Version {
  label: string;
  work: Work;
  time: number;
  branch: string | null;
}

/** A chat message in OpenAI's format. It may have been pasted, so no field is sure. */
type Message = Record<string, unknown>;
type Tokens = ActionArgs<"retake"> & { forced: number[] };

/** The run on show, with all the steps that the replies have brought. */
interface Run extends Omit<py.RunView, "known"> {
  id: string;
  setup: TypedSetup;
}

/** A message that stays until it is dismissed, or until the next step if it is `passing`. */
interface Offer {
  text: string;
  failed?: boolean;
  passing?: boolean;
  /** The only view that it is shown in, if it is about that one. */
  view?: string;
  label?: string;
  accept?: () => void;
}

/** What each target makes of one constraint. All three records are by the target's name. */
interface LintResults {
  /** The `constraintKey` of that constraint. */
  key: string;
  labels: Record<string, string>;
  reports: Record<string, py.LintView>;
  failures: Record<string, Problem>;
  /** The target that is being asked. */
  checking: string | null;
  problem: Problem | null;
}

/** The log that is open. `id` counts those that were, and `entry` is the request on show. */
interface LogState {
  id: number;
  name: string;
  shown: py.LogFilter;
  entry: number | null;
}

interface State {
  host: HostKind;
  theme: "light" | "dark";
  large: boolean;
  /** The `data-view` that is on show beside the left column. */
  view: string;

  // These three are set before any panel is mounted.
  choices: py.Menus;
  timeline: { series: PlotlyJson[]; layout: PlotlyJson };
  setup: TypedSetup;

  example: py.MenuExample | null;
  maxTokens: number | null;
  defaultMaxTokens: number;
  tests: string[];
  /** Text that is not yet in the setup, such as a tool's result, by the name of its box. */
  unsent: Record<string, string>;
  /** What the typed constraint makes of the test texts, and of the run. */
  check: Result<Answer<"check">> | null;
  /** Whether `check` is still that of an earlier edit. */
  isChecking: boolean;
  /** The versions, oldest first, and the index of the one in the editor. */
  history: { versions: Version[]; at: number };

  model: py.ModelStatus | null;
  vocabulary: py.VocabularyMap | null;
  run: Run | null;
  /** The tree of runs, each parent before its children. */
  branches: py.BranchView[];
  /** The latest diagnosis, with the run that it is of and the index of the cause last picked. */
  diagnosis: (py.DiagnosisView & { subject: string; picked: number }) | null;
  /** Each branch's run as it was last on show, by the branch's name. */
  branchRuns: Record<string, Run>;
  /** Where the run comes from, if no model is behind it. */
  recorded: string | null;
  /** The slow queries that such a recording can answer. */
  measured: string[];

  /** The index of the step on show. */
  cursor: number;
  /** The latest reasons to have come, with the run and the step that they explain. */
  reasons: (py.StepReasons & { run?: string; step: number }) | null;
  /** Which tokens the table of candidates shows. */
  listing: { order: string; text: string; offset: number; isBrief: boolean };
  /** The id of the token that is followed across the run. */
  followed: number | null;
  /** The id of the token under the pointer, in the picture of the mask. */
  hovered: number | null;
  /** The editor's marks for the reason that has the pointer or the focus. */
  pointed: py.EditorMark[] | null;
  /** The name of the branch that is picked for comparison. */
  compared: string | null;
  /** Whether to show how the model would go on with no constraint. */
  unconstrained: boolean;
  /** The setup under which the user asked for a long run to be replayed. */
  replayAsked: TypedSetup | null;
  /** The name of the dock's tab on show. */
  tab: string;

  /** The files of inputs that were opened. The last is the current one. */
  files: InputFile[];
  /** What has been measured on that file. */
  study: py.StudyView | null;
  /** The id of the setup that the user has picked in its table, and the tab under that. */
  studyChoice: { selected: number | null; tab: py.TabChoice };
  /** `goOn` continues the work that was cancelled. */
  studyJob: {
    progress?: py.JobProgress | null;
    goOn?: (() => void) | null;
    problem?: Problem;
    isOpening?: boolean;
  };
  /** Whether there were results before a reload, or before the server lost them. */
  lostResults: boolean;

  /** What "Where it will run" shows. It may be of an earlier constraint than the editor's. */
  lint: LintResults | null;
  log: LogState | null;

  playing: boolean;
  /** What Play may use. Step uses neither. */
  shortcuts: { jump_forward: boolean; drafts: boolean };
  /** How many actions are queued or under way. */
  pending: number;
  /** The tokens of a link or a reload, while they are being taken again. */
  retaking: Tokens | null;
  /** Whether the runs are being made again on a server that lost them. */
  recovering: boolean;
  problem: Problem | null;
  offer: Offer | null;
}

interface Store {
  state: State;
  set(patch: Partial<State>): void;
  /** Call `render(...pick(state))` now, and again whenever one of the picked values changes. */
  watch<T extends unknown[], Render extends (...values: T) => unknown>(
    pick: (state: State) => [...T],
    render: Render,
  ): void;
}

// Hosts and panels

type HostKind = "page" | "component" | "notebook" | "file";

interface Host {
  kind: HostKind;
  /** Takes a request as JSON, and resolves to the controller's reply as JSON. */
  send(request: string): Promise<string>;
  plotlyAddress(): Promise<string>;
  /** The node whose key presses drive the run. */
  keysFrom: GlobalEventHandlers;
  /** The shared run in the page's address, which is then removed from there. */
  takeLink?(): string;
  /** In a notebook, the name under which what is typed outlives a reload. */
  widgetKey?: string;
  /** Called once the panels are mounted. */
  onOpen?(context: Context): void;
  /** Only Gradio has a server, which other visitors may share. */
  server?: {
    /** How many other visitors are taking turns with this one. */
    others(): Promise<number>;
    linkedRun(key: string): Promise<string>;
    /** The API's last runs, newest first. Only the operator is given any. */
    recentRuns(): Promise<
      { key: string; ended: number; prompt: string; answer: string; valid: boolean | null }[]
    >;
    readRequest(text: string): Promise<py.OpenedSetup>;
    /** Become a new visitor, after the server has lost this one's runs. */
    startOver(): void;
  };
}
/** What a host's promises reject with. There is no `status` if the server did not answer. */
type HostError = Error & { status?: number };

type Renderer = typeof import("../playground/inspector/static/playground.js");
type Driver = ReturnType<typeof import("../playground/inspector/static/driver.js").createDriver>;

interface Context {
  store: Store;
  driver: Driver;
  host: Host;
  /** Aborted when the renderer is unmounted. */
  signal: AbortSignal;
}

type Panel<E = HTMLElement> = (element: E, context: Context) => void;
type DockTab = (element: HTMLElement, context: Context & { showCount(n?: number): void }) => void;
type Child = Node | string;
type Tags = HTMLElementTagNameMap;
/** The class of element that a selector finds, where it begins with a tag: `button[name="add"]`. */
type ElementOf<S> = S extends keyof Tags
  ? Tags[S]
  : S extends `${infer Tag extends keyof Tags}[${string}`
    ? Tags[Tag]
    : HTMLElement;
/** The `kind` of an editor's mark is also its CSS class. */
type StyledMark = py.EditorMark & { kind: "refusing" | "active" | "error" | "column" };

// What others provide

/** A plotly trace or layout. Python builds these as plain dictionaries. */
type PlotlyJson = Record<string, any>;

interface Plotly {
  react(
    element: HTMLElement,
    data: PlotlyJson[],
    layout: PlotlyJson,
    config: PlotlyJson,
  ): Promise<{
    removeAllListeners(event: "plotly_click"): void;
    on(event: "plotly_click", listener: (click: { points: { x: number }[] }) => void): void;
  }>;
  purge(element: HTMLElement): void;
}

/** What widget.py sends: the `text` that answers the message `id`, or `news` that is unasked. */
interface WidgetMessage {
  id: string;
  text: string;
  /** The kernel has begun the request, whose reply follows. */
  started?: boolean;
  changed?: boolean;
  news?: string;
  expression?: string | null;
}

interface WidgetRequest {
  resolve(text: string): void;
  reject(error: HostError): void;
  isLate?: boolean;
  hasStarted?: boolean;
}

/** The part of anywidget's model that adapters/widget.js uses. */
interface WidgetModel {
  get(name: "_key"): string;
  send(message: object): void;
  on(event: "msg:custom" | "comm_live_update", listener: (message: WidgetMessage) => void): void;
  off(event: "msg:custom" | "comm_live_update", listener: (message: WidgetMessage) => void): void;
}

/** What adapters/gradio.js sends to `serve` in component.py. */
interface GradioCall {
  name: "answer" | "pasted" | "others" | "close" | "constraint" | "prompt" | "renderer" | "plotly";
  text: string;
  tab: string;
  known: boolean;
}
/** Gradio's client gives undefined for a request that failed. */
type GradioReply = { result: any; error?: { message: string }; status?: number } | undefined;

// Gradio gives these to adapters/gradio.js. ESLint refuses them in any other file.
declare const element: HTMLElement;
declare const server: { serve(call: GradioCall): Promise<GradioReply> };
declare const props: { value: string };
declare function watch(props: string[], callback: () => void): void;
declare function trigger(event: "stop" | "select", data?: object): void;

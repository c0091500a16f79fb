/** The data that tracer/render/page writes. A reference to nothing is -1. */

import type { Texts } from "page/unpack.js";

type Table<Columns extends string> = Record<Columns, Float64Array>;

/** One program that one process ran. */
export interface Process {
  id: string;
  name: string;
  /** Whether the page opens with it. */
  isFirst: boolean;
  /** Still packed; null if the page had no room for it. */
  run: unknown;
}

export interface RunData {
  title: string;
  subtitle: string;
  arch: { word: number; registers: string[]; vectors: string[]; sp: string; fp: string };
  freeWords: number;
  calleeSaved: string[];
  threads: number[];
  texts: Texts;
  /** A hexadecimal number for each eight bytes. */
  bytes: Texts;
  /** The points at which the page can stand: see timeline.py. */
  moments: Table<
    | "step"
    | "thread"
    | "call"
    | "ran"
    | "next"
    | "depth"
    | "floor"
    | "stops"
    | "sentence"
    | "target"
    | "value"
    | "between"
  >;
  /** The instructions of the user's functions, function by function. */
  code: Table<
    | "address"
    | "offset"
    | "att"
    | "intel"
    | "function"
    | "name"
    | "file"
    | "line"
    | "inlined"
    | "runs"
  >;
  /** Inlined calls: the line of each call, and the inlined call that makes it, if one does. */
  inlined: Table<"name" | "file" | "line" | "parent">;
  files: Table<"name" | "text">;
  calls: Table<
    | "parent"
    | "function"
    | "name"
    | "label"
    | "result"
    | "user"
    | "cfa"
    | "caller_sp"
    | "entered"
    | "left"
    | "site"
    | "apart"
  >;
  slots: Table<"size" | "role" | "label" | "place" | "from_sp" | "name">;
  /** Every version of every row of the stack, sorted by call, offset and moment. */
  cells: Table<
    "call" | "offset" | "moment" | "slot" | "value" | "stale" | "reach" | "bytes" | "age" | "writer"
  >;
  /** Sorted by register and moment. */
  registers: Table<"register" | "moment" | "low" | "high">;
  output: Table<"moment" | "descriptor" | "text">;
  marks: Mark[];
  /** Heap blocks, globals and large locals: see objects.py. Times in these tables are steps. */
  objects: Table<
    | "address"
    | "size"
    | "form"
    | "name"
    | "region"
    | "cfa"
    | "born"
    | "freed"
    | "replaced"
    | "last_use"
    | "site"
  >;
  sizes: Table<"object" | "step" | "size">;
  /** Types. One that has a value of its own has the text for `zero`; members are `first` to `end`. */
  forms: Table<"size" | "type" | "zero" | "element" | "first" | "end" | "is_pointer">;
  members: Table<"name" | "offset" | "form" | "link">;
  /** Every value of every part, sorted by object, offset, form and step. */
  parts: Table<"object" | "offset" | "form" | "step" | "text" | "target" | "aim" | "is_write">;
  fills: Table<"object" | "step" | "low" | "high" | "is_zero">;
  /** The pointer variables that are in registers. */
  pointers: Table<"instruction" | "name" | "register">;
}

export interface Mark {
  kind: "peak" | "finding" | "crash" | "end";
  moment: number;
  name: string;
  text: string;
  /** For a finding, what its bytes held before and after. */
  change?: string;
}

export interface Cell {
  call: number;
  address: number;
  size: number;
  role: string;
  label: string;
  /** Its variable's, down to the member, while that is kept here. */
  name: string;
  place: string;
  /** Whether its place is to be counted from its frame's stack pointer instead. */
  fromSp: boolean;
  value: string;
  stale: boolean;
  /** The address on a stack or in an object that it points to, or 0. */
  target: number;
  /** Its first bytes, as a number for each eight. */
  words: string;
  /** The moment of its last write. */
  written: number;
  writer: string;
}

export interface Home {
  fate: string;
  text: string;
  /** On the stack: each function in whose frame it lies, its offset from the CFA, and its place. */
  slots: [host: string, offset: number, place: string][];
}

export interface FunctionDiff {
  name: string;
  summary: string;
  variables: { declaration: string; homes: (Home | null)[] }[];
}

export interface DiffData {
  title: string;
  labels: string[];
  runs: RunData[];
  notes: string[];
  functions: FunctionDiff[];
  /** Source lines in the order in which they ran: see pairs.py. */
  stops: Table<"left" | "right" | "left_from" | "right_from" | "match" | "function">;
  /** How each run ends. */
  endings: string[];
}

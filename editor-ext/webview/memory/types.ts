// The answer to `tilewright/memory`: see docs/editor/requests.md. A statement is named by its index.
import type { Place, Placed } from "../anatomy/types";

export interface Buffer extends Placed {
  name: string;
  type: string;
  added: boolean;
  reads: number[];
  writes: number[];
}

export interface SharedBuffer extends Buffer {
  barrier: boolean;
  layout: string;
  offsetBytes: number;
  tileBytes: number;
  slotBytes: number;
  slots: number;
  first: number;
  last: number;
  sharesWith: number[];
}

export interface TensorBuffer extends Buffer {
  /** The allocation that an overlay lies over; else empty. */
  parent: string;
  spans: { firstColumn: number; columns: number }[];
  slots: number;
  first: number;
  last: number;
}

export interface Role {
  name: string;
  firstThread: number;
  threads: number;
  limit: number;
  limitIsSet: boolean;
  peak: number;
  buffers: (Buffer & { registers: number })[];
  live: number[][];
}

export interface MemoryMap extends Placed {
  persistent: boolean;
  sharedBytes: number;
  limitBytes: number;
  bytesForMoreBlocks: number[];
  bufferBytes: number;
  barrierBytes: number;
  paddingBytes: number;
  reusedBytes: number;
  statements: Place[];
  shared: SharedBuffer[];
  gaps: { offsetBytes: number; bytes: number }[];
  tensorColumns: number;
  limitColumns: number;
  tensor: TensorBuffer[];
  roles: Role[];
}

export interface Memory {
  launches: MemoryMap[];
}

// Blocks against a scale that runs across and the kernel's statements that run down, with a line at the limit.
import type { ComponentChildren } from "preact";
import { covers, lineOf, percent, usePointed } from "../anatomy/parts";
import type { Place } from "../anatomy/types";
import { type Caret, reveal } from "../shared";
import type { Buffer } from "./types";

export interface Block {
  buffer: Buffer;
  color: string;
  start: number;
  size: number;
  /** Statements, both included. */
  first: number;
  last: number;
  stages: number;
  /** It is drawn on top of another. */
  isOverlay?: boolean;
  /** It has room only for its name. */
  isNarrow?: boolean;
  caption: string;
  details: ComponentChildren;
}

interface ChartProps {
  statements: Place[];
  /** Those that get a row. */
  shown: number[];
  blocks: Block[];
  gaps?: { start: number; size: number }[];
  extent: number;
  limit: number;
  format: (amount: number) => string;
  caret: Caret | null;
}

type Lifetime = Pick<Block, "first" | "last">;

export function linesOf(statements: Place[], { first, last }: Lifetime): string {
  const [from, to] = [first, last].map((row) => statements[row]).map((place) => (place ? lineOf(place) : 0));
  return from === to ? String(from) : `${from ?? 0}–${to ?? 0}`;
}

/** The statements that use these buffers, and the heads of the blocks around those. */
export function statementsAround(statements: Place[], buffers: (Buffer & Lifetime)[]): number[] {
  const used = new Set(buffers.flatMap(({ reads, writes, first, last }) => [...reads, ...writes, first, last]));
  const holdsUse = (indent: number, row: number) => {
    const end = statements.findIndex((place, at) => at > row && place.indent <= indent);
    return [...used].some((at) => at > row && (end < 0 || at < end));
  };
  return statements.flatMap(({ indent }, row) => (used.has(row) || holdsUse(indent, row) ? [row] : []));
}

function ticksUpTo(extent: number): number[] {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(extent / 4.5)));
  return Array.from({ length: Math.floor((0.92 * extent) / step) + 1 }, (_, index) => index * step);
}

export function Chart({ statements, shown, blocks, gaps = [], extent, limit, format, caret }: ChartProps) {
  const { pointed, on, tooltip } = usePointed<number>();
  const places = shown.flatMap((statement) => statements[statement] ?? []);
  const indents = [...new Set(places.map(({ indent }) => indent))].sort((left, right) => left - right);
  const rowsBefore = (statement: number) => shown.filter((each) => each < statement).length;
  const rows = (count: number) => `calc(${count} * var(--me-row))`;
  const lit = pointed === undefined ? caret?.word : blocks[pointed]?.buffer.name;
  return (
    <div class="me-chart">
      <div class="me-axis" aria-hidden="true">
        {ticksUpTo(extent).map((tick) => (
          <span key={tick} style={{ left: percent(tick, extent) }}>
            {tick === 0 ? "0" : format(tick)}
          </span>
        ))}
      </div>
      <div class="me-lines">
        {places.map((place, row) => (
          <button
            key={row}
            type="button"
            tabIndex={-1}
            title={place.text}
            aria-current={covers(place, caret)}
            onClick={() => reveal(place)}
          >
            <span class="me-number">{lineOf(place)}</span>
            <code class="an-clip" style={{ paddingLeft: `${2 * Math.min(indents.indexOf(place.indent), 3)}ch` }}>
              {place.text}
            </code>
          </button>
        ))}
      </div>
      <div class="me-plot">
        {ticksUpTo(extent).map((tick) => (
          <div key={tick} class="me-rule" style={{ left: percent(tick, extent) }} />
        ))}
        {gaps.map(({ start, size }) => (
          <div
            key={start}
            class="me-gap"
            title={`${format(size)} of padding`}
            style={{ left: percent(start, extent), width: percent(size, extent) }}
          />
        ))}
        {blocks.map(({ buffer, color, start, size, first, last, stages, isOverlay, isNarrow, caption }, index) => {
          const top = rowsBefore(first);
          const touches = shown.filter(
            (row) => row >= first && row <= last && (buffer.writes.includes(row) || buffer.reads.includes(row)),
          );
          return (
            <button
              key={index}
              type="button"
              class={`an-tinted me-block ${isOverlay ? "me-overlay" : ""} ${buffer.name === lit ? "me-lit" : ""}`}
              aria-label={`${buffer.name}, ${caption}`}
              style={{
                "--hue": color,
                "--stages": stages,
                left: percent(start, extent),
                width: percent(size, extent),
                top: rows(top),
                height: `calc(${rows(rowsBefore(last + 1) - top)} - 1px)`,
              }}
              onClick={() => buffer.place && reveal(buffer.place)}
              {...on(index)}
            >
              <span class={`me-label ${buffer.name.length > 4 ? "me-long" : ""}`}>
                <b>{buffer.name}</b>
                <span>{!isNarrow && caption}</span>
              </span>
              {touches.map((row) => (
                <i
                  key={row}
                  class={buffer.writes.includes(row) ? "me-write" : "me-read"}
                  style={{ top: rows(rowsBefore(row) - top + 0.5) }}
                />
              ))}
            </button>
          );
        })}
        {places.map(
          (place, row) =>
            covers(place, caret) && <div key={`caret ${row}`} class="me-caret" style={{ top: rows(row) }} />,
        )}
        {limit <= extent && (
          <div class="me-limit" style={{ left: percent(limit, extent) }}>
            <span>limit {format(limit)}</span>
          </div>
        )}
      </div>
      {tooltip((index) => blocks[index]?.details)}
    </div>
  );
}

export function ChartKey() {
  return (
    <span class="me-key">
      <span>
        <i class="me-write" /> written
      </span>
      <span>
        <i class="me-read" /> read
      </span>
    </span>
  );
}

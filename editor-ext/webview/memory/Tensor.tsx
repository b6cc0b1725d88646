// Tensor memory: each buffer by its columns and lifetime, with overlays drawn on the columns that they touch.
import { formatCount, isAt, percent } from "../anatomy/parts";
import { type Caret, categorical, Icon, SourceLink } from "../shared";
import { type Block, Chart, ChartKey, linesOf, statementsAround } from "./Chart";
import type { MemoryMap, TensorBuffer } from "./types";

// A narrower block has room only for its name.
const CAPTIONED_COLUMNS = 128;

function columnsOf({ spans }: TensorBuffer): string {
  return spans.map(({ firstColumn, columns }) => `${firstColumn}–${firstColumn + columns - 1}`).join(", ");
}

function blocksOf(map: MemoryMap): Block[] {
  return map.tensor.flatMap((buffer, index) =>
    buffer.spans.map(({ firstColumn, columns }) => ({
      buffer,
      color: categorical(index),
      start: firstColumn,
      size: columns,
      first: buffer.first,
      last: buffer.last,
      stages: buffer.slots,
      isOverlay: buffer.parent !== "",
      caption: formatCount(columns, "column"),
      isNarrow: columns < CAPTIONED_COLUMNS,
      details: (
        <>
          <b>{buffer.name}</b> {buffer.type}
          <br />
          Columns {columnsOf(buffer)}
          {buffer.slots > 1 && `, in ${buffer.slots} stages`}
          <br />
          {buffer.parent ? "Used" : "Kept"} during lines {linesOf(map.statements, buffer)}
          {buffer.parent && <div>Lies over {buffer.parent}</div>}
          {buffer.added && <div class="tw-muted">Added by the compiler</div>}
        </>
      ),
    })),
  );
}

export function Tensor({ map, caret }: { map: MemoryMap; caret: Caret | null }) {
  if (map.tensor.length === 0) return null;
  const blocks = blocksOf(map);
  const extent = Math.max(map.limitColumns, ...blocks.map(({ start, size }) => start + size));
  const excess = extent - map.limitColumns;
  return (
    <section class="me-section" aria-label="Tensor memory">
      <header class="me-heading">
        <h2>Tensor memory</h2>
        <span class={`me-figure ${excess > 0 ? "tw-error" : ""}`}>
          <b>{map.tensorColumns}</b> of {map.limitColumns} columns
        </span>
        <span class="tw-badge">computed</span>
        <span class="tw-spacer" />
        {excess > 0 && (
          <span class="tw-error">
            <Icon name="error" /> {formatCount(excess, "column")} too many
          </span>
        )}
      </header>
      <div
        class="me-track me-columns"
        role="meter"
        aria-label="Tensor memory"
        aria-valuenow={map.tensorColumns}
        aria-valuemax={map.limitColumns}
      >
        <div style={{ width: percent(Math.min(map.tensorColumns, map.limitColumns), extent) }} />
        <div class="me-excess" style={{ width: percent(excess, extent) }} />
      </div>
      <Chart
        statements={map.statements}
        shown={statementsAround(map.statements, map.tensor)}
        blocks={blocks}
        extent={extent}
        limit={map.limitColumns}
        format={String}
        caret={caret}
      />
      <div class="tw-row an-note">
        <span>A column is 32 bits in each of 128 lanes. A block allocates a power of two.</span>
        <span class="tw-spacer" />
        <ChartKey />
      </div>
      <table class="tw-table me-table">
        <thead>
          <tr>
            <th>Buffer</th>
            <th class="tw-number">Columns</th>
            <th class="tw-number">Lines</th>
            <th />
          </tr>
        </thead>
        <tbody>
          {map.tensor.map((buffer, index) => (
            <tr key={index} aria-selected={buffer.name === caret?.word || (!buffer.added && isAt(buffer, caret))}>
              <td>
                <span class="tw-swatch" style={{ background: categorical(index) }} />
                <SourceLink location={buffer.place}>
                  <code>{buffer.name}</code>
                </SourceLink>
              </td>
              <td class="tw-number">{columnsOf(buffer)}</td>
              <td class="tw-number">{linesOf(map.statements, buffer)}</td>
              <td class="tw-muted">
                {buffer.type}
                {buffer.parent && `; over ${buffer.parent}`}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

// Shared memory: how much of the target's is taken, then each buffer by offset and lifetime.
import type { LaunchInfo } from "../../src/kernels";
import { formatBytes, formatCount, isAt, percent } from "../anatomy/parts";
import { type Caret, categorical, Icon, SourceLink } from "../shared";
import { type Block, Chart, ChartKey, linesOf, statementsAround } from "./Chart";
import type { MemoryMap, SharedBuffer } from "./types";

const barrierColor = "#999999";

function sizeOf({ tileBytes, slots }: SharedBuffer): string {
  return formatBytes(tileBytes) + (slots > 1 ? ` × ${slots}` : "");
}

function partnersOf(map: MemoryMap, buffer: SharedBuffer): string {
  return buffer.sharesWith.map((other) => map.shared[other]?.name).join(", ");
}

function blocksOf(map: MemoryMap): Block[] {
  // Colours go by the order of the source, so that they stay as sizes and offsets change.
  const order = (buffer: SharedBuffer) => (buffer.added ? 1e6 : 0) + (buffer.place?.range.start.line ?? 0);
  const tiles = map.shared.filter(({ barrier }) => !barrier).sort((left, right) => order(left) - order(right));
  return map.shared.map((buffer) => ({
    buffer,
    color: buffer.barrier ? barrierColor : categorical(tiles.indexOf(buffer)),
    start: buffer.offsetBytes,
    size: buffer.slotBytes * buffer.slots,
    first: buffer.first,
    last: buffer.last,
    stages: buffer.slots,
    caption: sizeOf(buffer),
    details: (
      <>
        <b>{buffer.name}</b> {buffer.type}
        {!buffer.barrier && `, ${buffer.layout}`}
        <br />
        {formatBytes(buffer.tileBytes)}
        {buffer.slots > 1 && ` in each of ${buffer.slots} stages`}, at offset {buffer.offsetBytes}
        <br />
        Kept during lines {linesOf(map.statements, buffer)}
        {buffer.sharesWith.length > 0 && <div>Shares its bytes with {partnersOf(map, buffer)}</div>}
        {buffer.added && <div class="tw-muted">Added by the compiler</div>}
      </>
    ),
  }));
}

function Gauge({ map }: { map: MemoryMap }) {
  const extent = Math.max(map.sharedBytes, map.limitBytes);
  const marks = [map.limitBytes, ...(extent > map.limitBytes ? [] : map.bytesForMoreBlocks)];
  return (
    <div class="me-gauge">
      <div
        class="me-track"
        role="meter"
        aria-label="Shared memory"
        aria-valuenow={map.sharedBytes}
        aria-valuemax={map.limitBytes}
      >
        <div style={{ width: percent(Math.min(map.sharedBytes, map.limitBytes), extent) }} />
        <div class="me-excess" style={{ width: percent(Math.max(0, map.sharedBytes - map.limitBytes), extent) }} />
      </div>
      {marks.map((bytes, index) => (
        <span
          key={index}
          style={{ right: percent(extent - bytes, extent) }}
          title={`Up to ${formatBytes(bytes)}, an SM has shared memory for ${formatCount(index + 1, "block")}`}
        >
          {["1 block/SM", "2 blocks"][index] ?? index + 1}
        </span>
      ))}
    </div>
  );
}

export function Shared({
  map,
  figures,
  caret,
}: {
  map: MemoryMap;
  figures: LaunchInfo | undefined;
  caret: Caret | null;
}) {
  const blocks = blocksOf(map);
  const barriers = map.shared.filter(({ barrier }) => barrier);
  const excess = map.sharedBytes - map.limitBytes;
  const parts = [
    `${formatBytes(map.bufferBytes)} of buffers`,
    map.barrierBytes > 0 && ` + ${formatBytes(map.barrierBytes)} of barriers`,
    map.paddingBytes > 0 && ` + ${formatBytes(map.paddingBytes)} of padding`,
    map.reusedBytes > 0 && ` − ${formatBytes(map.reusedBytes)} reused`,
  ];
  return (
    <section aria-label="Shared memory">
      <header class="me-heading">
        <h2>Shared memory</h2>
        <span class={`me-figure ${excess > 0 ? "tw-error" : ""}`}>
          <b>{formatBytes(map.sharedBytes)}</b> of {formatBytes(map.limitBytes)}
        </span>
        <span class="tw-badge">computed</span>
        <span class="tw-spacer" />
        {excess > 0 ? (
          <span class="tw-error">
            <Icon name="error" /> {formatBytes(excess)} too much
          </span>
        ) : (
          figures?.blocksPerSm && (
            <span class="tw-muted">
              {figures.blocksPerSm.label} (limit: {figures.blocksPerSm.limiter})
            </span>
          )
        )}
      </header>
      <Gauge map={map} />
      {blocks.length === 0 ? (
        <p class="an-note">This launch keeps nothing in shared memory.</p>
      ) : (
        <>
          <Chart
            statements={map.statements}
            shown={statementsAround(map.statements, map.shared)}
            blocks={blocks}
            gaps={map.gaps.map(({ offsetBytes, bytes }) => ({ start: offsetBytes, size: bytes }))}
            extent={
              map.sharedBytes > 0.7 * map.limitBytes ? Math.max(map.sharedBytes, map.limitBytes) : map.sharedBytes
            }
            limit={map.limitBytes}
            format={formatBytes}
            caret={caret}
          />
          <div class="tw-row an-note">
            <span>{parts}</span>
            <span class="tw-spacer" />
            <ChartKey />
          </div>
          <table class="tw-table me-table">
            <thead>
              <tr>
                <th>Buffer</th>
                <th class="tw-number">Offset</th>
                <th class="tw-number">Size × stages</th>
                <th class="tw-number">Lines</th>
                <th />
              </tr>
            </thead>
            <tbody>
              {map.shared.map(
                (buffer, index) =>
                  !buffer.barrier && (
                    <tr
                      key={index}
                      aria-selected={buffer.name === caret?.word || (!buffer.added && isAt(buffer, caret))}
                    >
                      <td>
                        <span class="tw-swatch" style={{ background: blocks[index]?.color }} />
                        <SourceLink location={buffer.place}>
                          <code>{buffer.name}</code>
                        </SourceLink>
                      </td>
                      <td class="tw-number">{formatBytes(buffer.offsetBytes)}</td>
                      <td class="tw-number">{sizeOf(buffer)}</td>
                      <td class="tw-number">{linesOf(map.statements, buffer)}</td>
                      <td class="tw-muted">
                        {buffer.type}
                        {buffer.sharesWith.length > 0 && `; shares with ${partnersOf(map, buffer)}`}
                      </td>
                    </tr>
                  ),
              )}
              {barriers[0] && (
                <tr>
                  <td>
                    <span class="tw-swatch" style={{ background: barrierColor }} />
                    barriers
                  </td>
                  <td class="tw-number">{formatBytes(barriers[0].offsetBytes)}</td>
                  <td class="tw-number">{formatBytes(map.barrierBytes)}</td>
                  <td class="tw-number">{linesOf(map.statements, barriers[0])}</td>
                  <td class="tw-muted">{barriers.map(({ name }) => name).join(", ")}</td>
                </tr>
              )}
            </tbody>
          </table>
          {map.persistent && (
            <p class="an-note">
              The block is persistent: it goes on to further tiles, so it keeps its buffers throughout.
            </p>
          )}
        </>
      )}
    </section>
  );
}

// The Layouts view: who holds each element of a fragment, or which bank has each of a shared tile.
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { covers, isAt, lineOf } from "../anatomy/parts";
import type { About } from "../anatomy/types";
import {
  type Caret,
  EmptyState,
  Icon,
  Prose,
  mount,
  Select,
  SourceLink,
  Tabs,
  Toolbar,
  useStored,
  type ViewProps,
} from "../shared";
import { Picture } from "./Picture";
import { Plane } from "./plane";
import type { Conflict, Facet, Layouts, Sheet } from "./types";
import "./layouts.css";

const facetOrder: readonly Facet[] = ["thread", "warp", "register", "bank", "offset"];

/** Names that stay the same while lines move. */
function keysOf(sheets: Sheet[]): string[] {
  const counts = new Map<string, number>();
  return sheets.map(({ name }) => `${name}#${counts.set(name, (counts.get(name) ?? 0) + 1).get(name) ?? 0}`);
}

/** Of those that the cursor's line has to do with: the one that it touches, else one in conflict, else the one written. */
function sheetAt(sheets: Sheet[], caret: Caret | null): number {
  const scores = sheets.map((sheet) => {
    const uses = sheet.uses.filter(({ place }) => covers(place, caret));
    const isInConflict = sheet.conflicts.some((conflict) => isAt(conflict, caret));
    const signs = [
      sheet.name === caret?.word,
      isInConflict,
      isAt(sheet, caret),
      uses.some(({ writes }) => writes),
      uses.length > 0,
    ];
    return signs.reduce((score, sign) => 2 * score + Number(sign), 0);
  });
  return Math.max(...scores) > 0 ? scores.indexOf(Math.max(...scores)) : -1;
}

/** What is most worth a first look: a conflict, else the largest fragment. */
function firstChoice(sheets: Sheet[]): number {
  const scores = sheets.map(({ conflicts, scope, shape }) =>
    conflicts.length > 0 ? Infinity : scope === "fragment" ? shape.reduce((left, right) => left * right, 1) : 0,
  );
  return scores.indexOf(Math.max(...scores));
}

function labelOf(sheet: Sheet, sheets: Sheet[]): string {
  const place = sheet.calls.at(-1) ?? sheet.place;
  const line =
    place && sheets.some((other) => other !== sheet && other.name === sheet.name) ? `, line ${lineOf(place)}` : "";
  return `${sheet.name} (${sheet.scope}${line})${sheet.conflicts.length > 0 ? " ⚠ conflict" : ""}`;
}

function ConflictCard({ sheet, conflict }: { sheet: Sheet; conflict: Conflict }) {
  const elements = sheet.shape.reduce((left, right) => left * right, 1);
  return (
    <section class="ly-conflict" aria-label="Layout conflict">
      <div>
        <span class="tw-warning">
          <Icon name="warning" />
        </span>{" "}
        <b>Layout conflict</b> on <SourceLink location={conflict.place} />
        <span class="tw-muted">
          {conflict.mismatches > 0
            ? ` · ${conflict.mismatches} of ${elements} elements are in the wrong thread`
            : " · data, or the order of registers, causes it"}
        </span>
      </div>
      <p>
        <Prose text={conflict.message.charAt(0).toUpperCase() + conflict.message.slice(1)} />
      </p>
      <div class="ly-anchors">
        {conflict.anchors.map(({ place, message }, index) => (
          <div key={index}>
            <span>
              <Prose text={message} />
            </span>
            <SourceLink location={place} />
            <code class="an-clip tw-muted" title={place.text}>
              {place.text}
            </code>
          </div>
        ))}
      </div>
    </section>
  );
}

function View({ data, caret }: ViewProps<About<Layouts>>) {
  const sheets = data.answer.buffers;
  const keys = keysOf(sheets);
  const [picked, pick] = useState({ key: "", conflict: 0 });
  const [planes, setPlanes] = useState<Record<string, number[]>>({});
  const [wanted, setWanted] = useStored<Partial<Record<Sheet["scope"], Facet>>>("facets", {});

  const atCaret = sheetAt(sheets, caret);
  const conflictAtCaret = Math.max(0, sheets[atCaret]?.conflicts.findIndex((each) => isAt(each, caret)) ?? 0);
  useLayoutEffect(() => {
    if (atCaret >= 0) {
      pick({ key: keys[atCaret] ?? "", conflict: conflictAtCaret });
    }
  }, [keys[atCaret], conflictAtCaret, caret?.line]);

  const index = keys.includes(picked.key) ? keys.indexOf(picked.key) : firstChoice(sheets);
  const [key, sheet] = [keys[index] ?? "", sheets[index] as Sheet];
  const conflictIndex = Math.min(picked.conflict, sheet.conflicts.length - 1);
  const conflict = sheet.conflicts[conflictIndex];
  const outerAxes = sheet.shape.slice(0, -2);
  const outer = outerAxes.map((extent, axis) => Math.min((planes[key] ?? conflict?.witness)?.[axis] ?? 0, extent - 1));
  const plane = useMemo(() => new Plane(sheet.shape, outer), [sheet, outer.join()]);
  const facets = facetOrder.filter((each) => each in (conflict ?? sheet).fields);
  const facet = facets.find((each) => each === wanted[sheet.scope]) ?? facets[0];

  return (
    <>
      <Toolbar>
        <Select
          label="Buffer"
          value={key}
          options={sheets.map((each, at) => ({ value: keys[at] ?? "", label: labelOf(each, sheets) }))}
          onChange={(value) => pick({ key: value, conflict: 0 })}
        />
        {facet && (
          <Tabs
            label="Colour by"
            value={facet}
            options={facets}
            onChange={(value) => setWanted({ ...wanted, [sheet.scope]: value })}
          />
        )}
        {outerAxes.map(
          (extent, axis) =>
            facet &&
            extent > 1 && (
              <label key={axis} class="tw-select">
                <span>Axis {axis}</span>
                <input
                  type="number"
                  class="ly-index"
                  min={0}
                  max={extent - 1}
                  value={outer[axis]}
                  onInput={({ currentTarget }) => {
                    const next = Math.max(0, Math.floor(currentTarget.valueAsNumber) || 0);
                    setPlanes({ ...planes, [key]: outer.map((each, at) => (at === axis ? next : each)) });
                  }}
                />
                <span>of {extent}</span>
              </label>
            ),
        )}
        {sheet.conflicts.length > 1 && (
          <Select
            label="Conflict"
            value={String(conflictIndex)}
            options={sheet.conflicts.map(({ place }, at) => ({
              value: String(at),
              label: place ? `line ${lineOf(place)}` : String(at + 1),
            }))}
            onChange={(value) => pick({ key, conflict: Number(value) })}
          />
        )}
      </Toolbar>
      <p class="ly-about">
        <SourceLink location={sheet.place}>
          <code>{sheet.name}</code>
        </SourceLink>{" "}
        <span class="tw-muted">{sheet.description}</span>
      </p>
      {conflict && <ConflictCard sheet={sheet} conflict={conflict} />}
      {facet ? (
        <Picture key={`${key} ${sheet.shape.join()}`} sheet={sheet} conflict={conflict} plane={plane} facet={facet} />
      ) : (
        <EmptyState
          title={`${sheet.name} is too large to draw`}
          hint="No GPU has room for a tile of this size. Make it smaller."
        />
      )}
    </>
  );
}

mount(View);

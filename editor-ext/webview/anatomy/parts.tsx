// The pieces that the Layouts, Memory and Pipeline views share.
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Button, type Caret, type Location, runCommand, Select, Toolbar, Tooltip } from "../shared";
import type { About, Placed } from "./types";
import "./parts.css";

export function lineOf(location: Location): number {
  return location.range.start.line + 1;
}

export function covers(location: Location | null, caret: Caret | null): boolean {
  const { start, end } = location?.range ?? {};
  return (
    !!caret && !!start && !!end && location?.uri === caret.uri && start.line <= caret.line && caret.line <= end.line
  );
}

/** Whether the cursor is on the thing's first line, or on a macro call that led to it. */
export function isAt({ place, calls }: Placed, caret: Caret | null): boolean {
  return (
    (place?.uri === caret?.uri && place?.range.start.line === caret?.line) || calls.some((call) => covers(call, caret))
  );
}

/** As the server writes them. */
export function formatBytes(bytes: number): string {
  return bytes < 1024 ? `${bytes} B` : `${Number((bytes / 1024).toFixed(2))} KiB`;
}

export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function percent(part: number, whole: number): string {
  return `${(100 * part) / whole}%`;
}

/** The launch that the cursor was last in, or that was last picked, and a toolbar that names it. */
export function useLaunch<Launch extends Placed>(data: About<{ launches: Launch[] }>, caret: Caret | null) {
  const { answer, kernel, target } = data;
  const [picked, pick] = useState(0);
  const starts = answer.launches.map(({ place }) =>
    place && place.uri === caret?.uri ? place.range.start.line : Infinity,
  );
  const atCaret = starts.indexOf(Math.max(...starts.filter((line) => line <= (caret?.line ?? -1))));
  useEffect(() => {
    if (atCaret >= 0) {
      pick(atCaret);
    }
  }, [atCaret]);
  const index = Math.min(picked, answer.launches.length - 1);
  const options = answer.launches.map(({ place }, each) => ({
    value: String(each),
    label: place ? `${each + 1} (line ${lineOf(place)})` : String(each + 1),
  }));
  const toolbar = (summary: string | undefined, children?: ComponentChildren) => (
    <Toolbar>
      <strong class="an-name">{kernel.name}</strong>
      {options.length > 1 && (
        <Select label="Launch" value={String(index)} options={options} onChange={(value) => pick(Number(value))} />
      )}
      {children}
      <span class="an-summary an-clip" title={summary}>
        {summary}
      </span>
      <Button
        icon="chip"
        title={`Choose the target: now ${kernel.target?.label ?? "unknown"}`}
        onClick={() => runCommand("tilewright.chooseTarget", target)}
      >
        {kernel.target?.name}
      </Button>
    </Toolbar>
  );
  return { index, launch: answer.launches[index], toolbar };
}

/** The thing under the pointer or with the keyboard's focus. `on(thing)` gives the handlers for its element. */
export function usePointed<Thing>() {
  const [pointed, setPointed] = useState<{ thing: Thing; x: number; y: number } | null>(null);
  const leave = () => setPointed(null);
  const on = (thing: Thing) => ({
    onPointerMove: ({ clientX, clientY }: PointerEvent) => setPointed({ thing, x: clientX, y: clientY }),
    onFocus: ({ currentTarget }: FocusEvent) => {
      const { left, bottom } = (currentTarget as Element).getBoundingClientRect();
      setPointed((now) => (now?.thing === thing ? now : { thing, x: left, y: bottom - 10 }));
    },
    onPointerLeave: leave,
    onBlur: leave,
  });
  const tooltip = (describe: (thing: Thing) => ComponentChildren) => {
    const content = pointed && describe(pointed.thing);
    return pointed && content ? (
      <Tooltip x={pointed.x} y={pointed.y}>
        {content}
      </Tooltip>
    ) : null;
  };
  return { pointed: pointed?.thing, on, tooltip };
}

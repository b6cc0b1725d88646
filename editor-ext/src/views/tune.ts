// Tune: a form, and a table that fills as the trials end. Opening it only lists the candidates, and launches nothing.
import * as vscode from "vscode";
import type { Plan, Row, TuneAction, TuneData, Tuning } from "../../webview/tune/types";
import { addCommand, goToKernel } from "../commands";
import { offerForMissing } from "../cuda";
import type { KernelParams, Place } from "../cursor";
import { Empty, Panel } from "../panel";
import { isOvertaken, messageOf } from "../server";
import type { Services } from "../services";
import { requireTrust } from "../trust";

interface JobEvent {
  job: string;
  command: string;
  kernel: string;
  textDocument: { uri: string };
  state: "started" | "running" | "ended";
  progress?: { message: string; done: number; total: number; tuning?: Tuning; row?: Row };
}

interface Answer {
  job: string;
  problem: string | null;
  result: { tuning?: Tuning } | null;
}

type Start = Extract<TuneAction, { type: "start" }>;

const noList = "has no autotune list";

/** Values around those that look like tile sizes or stages, for the form to start from. */
function exampleOf({ kernel }: Place): string {
  const knobs = kernel.values.filter(({ name, text }) => /block|tile|stage/i.test(name) && /^[1-9]\d*$/.test(text));
  const lines = knobs.slice(0, 3).map(({ name, text }) => {
    const value = Number(text);
    return `${name}=${(value < 8 ? [value, value + 1] : [Math.floor(value / 2), value, value * 2]).join(",")}`;
  });
  return lines.join("\n");
}

class TuneView {
  private readonly panel: Panel<TuneData, TuneAction>;
  private data: TuneData | undefined;
  private params: KernelParams | undefined;
  private job: string | undefined;
  private running: vscode.CancellationTokenSource | undefined;
  private redraw: NodeJS.Timeout | undefined;

  constructor(private readonly services: Services) {
    this.panel = new Panel<TuneData, TuneAction>(services, {
      name: "tune",
      title: "Tune",
      follows: "nothing",
      empty: new Empty("Nothing has been tuned", "Put the cursor in a kernel, and choose the values to try.", [
        { title: "Tune Kernel", command: "tilewright.tune" },
      ]),
      onAction: (action) => (action.type === "start" ? this.start(action) : this.apply(action.row)),
      onClose: () => this.running?.cancel(),
    });
    addCommand(services, "tilewright.tune", (given: unknown) => this.open(given));
    services.context.subscriptions.push(
      services.server.onNotification("tilewright/job", (event: JobEvent) => this.hear(event)),
    );
  }

  private async open(given: unknown): Promise<void> {
    if (!(await requireTrust("Tuning"))) {
      return;
    }
    const place = await goToKernel(this.services, given);
    this.panel.show({ takeFocus: true });
    const { textDocument, kernel } = place.params;
    const isSame = textDocument.uri === this.params?.textDocument.uri && kernel === this.params.kernel;
    if (this.running && !isSame) {
      throw new Error(`${this.data?.kernel ?? "A kernel"} is being tuned. Wait for it, or cancel it.`);
    }
    if (this.running || (isSame && this.data?.tuning?.isDryRun === false)) {
      return;
    }
    const setting = vscode.workspace.getConfiguration("tilewright").get<string>("launch.on");
    const on = setting === "sim" ? "sim" : "gpu";
    const kept = isSame ? this.data?.plan : undefined;
    const plan: Plan = kept ?? { source: "list", ranges: exampleOf(place), on, reference: "" };
    this.params = { textDocument, kernel };
    this.data = {
      kernel: place.kernel.name,
      uri: textDocument.uri,
      plan,
      edition: (this.data?.edition ?? 0) + 1,
      phase: "idle",
      tuning: null,
      problem: null,
      applied: null,
    };
    this.draw();
    if (plan.source === "list" || plan.ranges.trim() !== "") {
      await this.start({ type: "start", plan, dryRun: true }, true);
    }
  }

  private async start({ plan, dryRun, fresh, baseline }: Start, isOpening = false): Promise<void> {
    const data = this.data;
    if (!data || !(await requireTrust("Tuning")) || this.running) {
      return;
    }
    const running = (this.running = new vscode.CancellationTokenSource());
    Object.assign(data, { plan, phase: "running", tuning: null, problem: null, applied: null });
    this.job = undefined;
    this.draw();
    this.panel.setProgress({ title: "Reading the kernel…", cancel: () => running.cancel() });
    const ranges = plan.source === "typed" ? plan.ranges.split("\n").filter((line) => line.trim() !== "") : [];
    const params = { ...this.params, ranges, on: plan.on, reference: plan.reference.trim(), dryRun, fresh, baseline };
    try {
      const answer = await this.services.server.request<Answer>("tilewright/tune", params, running.token);
      this.job = answer.job;
      Object.assign(data, { phase: "idle", tuning: answer.result?.tuning ?? data.tuning, problem: answer.problem });
      offerForMissing(this.services, answer.problem ?? "");
      if (answer.problem?.includes(noList)) {
        data.plan = { ...plan, source: "typed" };
        data.edition++;
        data.problem = isOpening ? null : `${data.kernel} has no autotune list. Type the values to try.`;
      }
    } catch (error) {
      data.phase = isOvertaken(error) ? "cancelled" : "idle";
      data.problem = isOvertaken(error) ? null : messageOf(error);
    } finally {
      this.running = undefined;
      this.panel.setProgress(undefined);
      this.draw();
    }
  }

  private hear({ job, command, textDocument, state, progress }: JobEvent): void {
    const { data, running } = this;
    if (!data || !running || command !== "tune" || textDocument.uri !== data.uri) {
      return;
    }
    this.job ??= state === "started" ? job : undefined;
    if (job !== this.job || !progress) {
      return;
    }
    const { message, done, total, tuning, row } = progress;
    data.tuning = tuning ?? data.tuning;
    const rows = data.tuning?.rows ?? [];
    if (row && rows[0]) {
      rows[row.number - rows[0].number] = row;
    }
    const title = messageOf(message) + (total > 0 ? ` (${done} of ${total})` : "");
    this.panel.setProgress({ title, fraction: total > 0 ? done / total : undefined, cancel: () => running.cancel() });
    // The whole table goes each time, so a long one goes less often.
    if (tuning ?? row) {
      this.redraw ??= setTimeout(() => this.draw(), 50 + rows.length / 4);
    }
  }

  private async apply(number: number): Promise<void> {
    const data = this.data;
    const row = data?.tuning?.rows.find((each) => each.number === number);
    if (data && row?.status === "ok") {
      await this.services.server.execute("tilewright.apply", { job: this.job, edits: row.edits });
      data.applied = number;
      for (const each of data.tuning?.rows ?? []) {
        each.isCurrent = each === row;
      }
      this.draw();
    }
  }

  private draw(): void {
    clearTimeout(this.redraw);
    this.redraw = undefined;
    if (this.data) {
      this.panel.set(this.data);
    }
  }
}

export function addTune(services: Services): void {
  new TuneView(services);
}

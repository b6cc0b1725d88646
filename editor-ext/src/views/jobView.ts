// A view with a form that starts one of the server's jobs, and shows what came of it. Opening it launches nothing.
import * as vscode from "vscode";
import type { JobData } from "../../webview/shared/job";
import { addCommand, goToKernel } from "../commands";
import { offerForMissing } from "../cuda";
import type { KernelParams, Place } from "../cursor";
import { Empty, Panel } from "../panel";
import { isOvertaken, messageOf } from "../server";
import type { Services } from "../services";
import { requireTrust } from "../trust";

export interface JobKind<Form> {
  /** Of the request, the command and the folder under `webview`. */
  name: string;
  title: string;
  /** "Running". */
  doing: string;
  empty: Empty;
  firstForm: (place: Place, functions: string[]) => Form;
  /** The request's own fields. It may throw, with what is wrong in the form. */
  fieldsOf: (form: Form) => object;
}

interface JobNews {
  command: string;
  textDocument: { uri: string };
  progress?: { message: string; done: number; total: number };
}

interface Answer<Result> {
  problem: string | null;
  notes: string[];
  result: Result | null;
}

/** `a=1 b=(2, 3)`, with or without commas between them. */
export function assignmentsOf(text: string): Record<string, string> {
  const pairs = text.split(/[\s,]+(?=[\p{L}_][\p{L}\p{N}_-]*\s*=[^=])/u).filter((pair) => pair.trim() !== "");
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, name, value] = /^\s*([^=\s]+)\s*=\s*(\S.*?)\s*$/.exec(pair) ?? [];
      if (name === undefined || value === undefined) {
        throw new Error(`Write values as name=value, not "${pair.trim()}".`);
      }
      return [name, value];
    }),
  );
}

/** A result's `path` members are absolute, but for that of an untitled document. */
function urisOf(result: unknown, source: vscode.Uri): Record<string, string> {
  const uris: Record<string, string> = {};
  JSON.stringify(result, (key, value: unknown) => {
    if (key === "path" && typeof value === "string") {
      uris[value] = (source.scheme === "file" ? vscode.Uri.file(value) : source).toString();
    }
    return value;
  });
  return uris;
}

export class JobView<Form, Result> {
  private readonly panel: Panel<JobData<Form, Result>, Form>;
  private params: KernelParams | undefined;
  private running: vscode.CancellationTokenSource | undefined;

  constructor(
    private readonly services: Services,
    private readonly kind: JobKind<Form>,
  ) {
    const { name, title, empty } = kind;
    const onAction = (form: Form) => this.start(form);
    this.panel = new Panel(services, {
      name,
      title,
      empty,
      follows: "nothing",
      onAction,
      onClose: () => this.running?.cancel(),
    });
    addCommand(services, `tilewright.${name}`, (given: unknown) => this.open(given));
    services.context.subscriptions.push(
      services.server.onNotification("tilewright/job", ({ command, textDocument, progress }: JobNews) => {
        if (this.running && progress && command === name && textDocument.uri === this.params?.textDocument.uri) {
          this.showProgress(
            messageOf(progress.message),
            progress.total > 0 ? progress.done / progress.total : undefined,
          );
        }
      }),
    );
  }

  private async open(given: unknown): Promise<void> {
    const { server } = this.services;
    if (!(await requireTrust(this.kind.doing))) {
      return;
    }
    const place = await goToKernel(this.services, given);
    const { textDocument, kernel } = place.params;
    const { functions } = await server.request<{ functions: string[] }>("tilewright/functions", {
      textDocument,
      kernel,
    });
    this.panel.show({ takeFocus: true });
    const last = this.panel.data;
    if (last && textDocument.uri === this.params?.textDocument.uri && kernel === this.params.kernel) {
      this.panel.set({ ...last, functions });
      return;
    }
    if (this.running) {
      throw new Error(`${this.kind.doing} ${last?.kernel ?? "a kernel"} has not ended. Wait for it, or cancel it.`);
    }
    this.params = { textDocument, kernel };
    const form = this.kind.firstForm(place, functions);
    const blank = { isRunning: false, result: null, problem: null, notes: [], uris: {} };
    this.panel.set({
      kernel: place.kernel.name,
      uri: textDocument.uri,
      form,
      edition: (last?.edition ?? 0) + 1,
      functions,
      ...blank,
    });
  }

  private async start(form: Form): Promise<void> {
    const { name, doing, fieldsOf } = this.kind;
    const last = this.panel.data;
    if (!last || !(await requireTrust(doing)) || this.running) {
      return;
    }
    const running = (this.running = new vscode.CancellationTokenSource());
    const data = { ...last, form, result: null, problem: null, notes: [] };
    this.panel.set({ ...data, isRunning: true });
    this.showProgress(`${doing} ${last.kernel}…`);
    try {
      const params = { ...this.params, ...fieldsOf(form) };
      const { result, problem, notes } = await this.services.server.request<Answer<Result>>(
        `tilewright/${name}`,
        params,
        running.token,
      );
      this.panel.set({ ...data, result, problem, notes, uris: urisOf(result, vscode.Uri.parse(last.uri)) });
      offerForMissing(this.services, problem ?? "");
    } catch (error) {
      this.panel.set({ ...data, problem: isOvertaken(error) ? null : messageOf(error) });
    } finally {
      this.running = undefined;
      this.panel.setProgress(undefined);
    }
  }

  private showProgress(title: string, fraction?: number): void {
    this.panel.setProgress({ title, fraction, cancel: () => this.running?.cancel() });
  }
}

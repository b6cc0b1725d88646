// Makes the server's commands the editor's. A view takes one over by registering that name first.
import * as vscode from "vscode";
import type { KernelParams, Place } from "./cursor";
import { plain } from "./reveal";
import { isOvertaken, messageOf } from "./server";
import type { Services } from "./services";

const noKernel = "Open a Python file with a TileLang kernel first.";

/** A lens names its kernel. A menu gives a file or nothing, and means the kernel at the cursor. */
export function kernelParamsOf({ cursor }: Services, given: unknown): KernelParams | undefined {
  if (typeof given === "object" && given !== null && "textDocument" in given) {
    return given as KernelParams;
  }
  const caret = cursor.caret;
  if (!caret) {
    return undefined;
  }
  const params = { textDocument: { uri: caret.uri }, position: { line: caret.line, character: caret.character } };
  return caret.uri === cursor.place?.params.textDocument.uri ? { ...params, kernel: cursor.place.kernel.key } : params;
}

/** Goes to the kernel that a command was given, or else stays on the one at the cursor. */
export async function goToKernel(services: Services, given: unknown): Promise<Place> {
  const { cursor } = services;
  await cursor.moveTo(kernelParamsOf(services, given));
  if (!cursor.place) {
    throw new Error(noKernel);
  }
  return cursor.place;
}

/** Registers a command whose failures are shown as messages, but for being overtaken or cancelled. */
export function addCommand({ context }: Services, name: string, run: (...given: never[]) => unknown): void {
  const guarded = async (...given: never[]) => {
    try {
      return await run(...given);
    } catch (error) {
      if (!isOvertaken(error)) {
        void vscode.window.showErrorMessage(`Tilewright: ${plain(messageOf(error))}`);
      }
      return undefined;
    }
  };
  context.subscriptions.push(vscode.commands.registerCommand(name, guarded));
}

export function forwardCommands(services: Services): void {
  const { context, server } = services;
  const forward = (name: string) => {
    try {
      addCommand(services, name, (given: unknown) => {
        const isOwn = typeof given === "object" && given !== null && Object.getPrototypeOf(given) === Object.prototype;
        const argument = isOwn && !("groupId" in given) ? given : kernelParamsOf(services, undefined);
        if (!argument) {
          throw new Error(noKernel);
        }
        return server.execute(name, argument);
      });
    } catch {
      // It is registered already.
    }
  };
  const { contributes } = context.extension.packageJSON as { contributes: { commands: { command: string }[] } };
  contributes.commands.map(({ command }) => command).forEach(forward);
  context.subscriptions.push(
    server.onDidChangeStatus(() => {
      server.commands.forEach(forward);
    }),
  );
}

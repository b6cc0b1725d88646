"""A small LSP client for tests."""

import contextlib
import itertools
import json
import queue
import subprocess
import threading
from pathlib import Path
from urllib.parse import unquote, urlparse

PATIENCE = 120
WHOLE_FILE = {"start": {"line": 0, "character": 0}, "end": {"line": 100_000, "character": 0}}


def frame(message):
    body = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def span(line, character, end_line, end_character):
    return {"start": {"line": line, "character": character}, "end": {"line": end_line, "character": end_character}}


def position_of(text, marked):
    """Where the `|` of `marked` is, at the first place where `text` has the rest of it. Columns count UTF-16 units."""
    before = text[: text.index(marked.replace("|", "")) + marked.index("|")]
    return {"line": before.count("\n"), "character": len(before.rpartition("\n")[2].encode("utf-16-le")) // 2}


def apply_edits(text, edits):
    """`text` after a list of the protocol's text edits, in UTF-16 units."""
    units = text.encode("utf-16-le")
    starts = [0, *itertools.accumulate(len(line.encode("utf-16-le")) for line in text.splitlines(keepends=True))]

    def offset(edit, end):
        return starts[edit["range"][end]["line"]] + 2 * edit["range"][end]["character"]

    for edit in sorted(edits, key=lambda edit: offset(edit, "start"))[::-1]:
        units = units[: offset(edit, "start")] + edit["newText"].encode("utf-16-le") + units[offset(edit, "end") :]
    return units.decode("utf-16-le")


def living_processes():
    """Each one's parent, by process id."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(folder.name)] = int(parent)
    return parents


class Client:
    def __init__(self, command, env):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
        self.log = []  # Every message received, in order.
        self._unclaimed = []
        self._inbox = queue.Queue()
        self._last_id = 0
        self._versions = {}
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        while header := self.process.stdout.readline():
            self.process.stdout.readline()
            self._inbox.put(json.loads(self.process.stdout.read(int(header.removeprefix(b"Content-Length:")))))
        self._inbox.put(None)

    def close(self):
        self.process.kill()
        self._reader.join()
        self.process.__exit__(None, None, None)

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def notify(self, method, params=None):
        self.write(frame({"method": method, "params": params or {}}))

    def send_request(self, method, params=None):
        self._last_id += 1
        self.write(frame({"id": self._last_id, "method": method, "params": params or {}}))
        return self._last_id

    def wait_for(self, matches):
        """Takes the first message that matches."""
        while not any(map(matches, self._unclaimed)):
            message = self._inbox.get(timeout=PATIENCE)
            assert message is not None, "the server hung up"
            self.log.append(message)
            self._unclaimed.append(message)
        found = next(filter(matches, self._unclaimed))
        self._unclaimed.remove(found)
        return found

    def response(self, request_id):
        return self.wait_for(lambda message: "method" not in message and message["id"] == request_id)

    def request(self, method, params=None):
        return self.response(self.send_request(method, params))

    def settle(self):
        """Returns once the server has read all that was sent."""
        self.request("test/ping")

    def initialize(self, root=None, settings=None, **capabilities):
        params = {"processId": None, "rootUri": root, "initializationOptions": settings, "capabilities": capabilities}
        result = self.request("initialize", params)
        self.notify("initialized")
        return result["result"]

    def open(self, uri, text):
        self._versions[uri] = 1
        self.notify(
            "textDocument/didOpen", {"textDocument": {"uri": uri, "languageId": "python", "version": 1, "text": text}}
        )

    def change(self, uri, *changes):
        """A change is the whole new text, or (range, text)."""
        self._versions[uri] += 1
        edits = [{"text": edit} if isinstance(edit, str) else {"range": edit[0], "text": edit[1]} for edit in changes]
        document = {"uri": uri, "version": self._versions[uri]}
        self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": edits})

    def diagnostics(self, uri):
        """The next that are published for the document's latest version."""

        def matches(message):
            if message.get("method") != "textDocument/publishDiagnostics":
                return False
            return (message["params"]["uri"], message["params"].get("version")) == (uri, self._versions.get(uri))

        return self.wait_for(matches)["params"]["diagnostics"]

    def close_document(self, uri):
        del self._versions[uri]
        self.notify("textDocument/didClose", {"textDocument": {"uri": uri}})

    def ask(self, method, uri, **params):
        """The result of a request about a document."""
        response = self.request(method, {"textDocument": {"uri": uri}, **params})
        assert "error" not in response, response
        return response["result"]

    def answer(self, method, result=None):
        """Waits for the server to ask something, answers it, and gives its parameters."""
        asked = self.wait_for(lambda message: message.get("method") == method)
        self.write(frame({"id": asked["id"], "result": result}))
        return asked.get("params")

    def pick(self, word):
        """Answers the server's question with the first title that has the word, and gives all the titles."""
        asked = self.wait_for(lambda message: message.get("method") == "window/showMessageRequest")
        actions = asked["params"]["actions"]
        self.write(
            frame({"id": asked["id"], "result": next((item for item in actions if word in item["title"]), None)})
        )
        self.settle()
        return [item["title"] for item in actions]

    def shown_document(self):
        """The text of the next file that the server asks to have shown."""
        return Path(unquote(urlparse(self.answer("window/showDocument", {"success": True})["uri"]).path)).read_text()

    def execute(self, name, argument):
        """The response to one of the server's commands."""
        return self.request("workspace/executeCommand", {"command": f"tilewright.{name}", "arguments": [argument]})

    def ask_for_hints(self, uri, lines=WHOLE_FILE):
        return self.send_request("textDocument/inlayHint", {"textDocument": {"uri": uri}, "range": lines})

    def hints(self, uri, lines=WHOLE_FILE):
        return self.response(self.ask_for_hints(uri, lines))["result"]

    def children(self):
        return [pid for pid, parent in living_processes().items() if parent == self.process.pid]

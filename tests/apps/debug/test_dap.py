"""The Debug Adapter Protocol, through the dap-python client, which validates each message."""

import os
import select
import subprocess

import dap
import numpy as np
import pydantic
import pytest

from tests.apps.cuda import programs
from tests.conftest import BINARY
from tests.support import ptx
from tests.support.debugger import line_in
from tests.support.launch import ROOT, Launch

FRAGMENT = ROOT / "examples/tutorial/fragment.cu"


class Editor:
    def __init__(self, adapter):
        self.adapter = adapter
        self.client = dap.Client("tcsim")
        self.messages = []
        self.output = ""
        self.capabilities = self.take("Initialized")

    def take(self, kind):
        """Sends what the client has queued, and returns the next message of a kind."""
        self.adapter.stdin.write(self.client.send())
        while True:
            while not self.messages:
                assert select.select([self.adapter.stdout], [], [], 60)[0], kind
                data = os.read(self.adapter.stdout.fileno(), 1 << 16)
                assert data, "the adapter has ended"
                self.receive(data)
            message = self.messages.pop(0)
            name = type(message).__name__
            self.output += message.output if name == "OutputEvent" else ""
            assert name != "ErrorResponse" or kind == name, message
            if name == kind:
                return message

    def receive(self, data):
        """The client mistakes the empty body of an acknowledgement for a whole response, so it
        refuses each one after it has checked the message itself."""
        try:
            for message in self.client.receive(data):
                self.messages.append(message)
        except pydantic.ValidationError as error:
            if not issubclass(getattr(dap.responses, error.title, object), dap.base.Response):
                raise
            self.receive(b"")

    def launch(self, **arguments):
        self.client.send_request("launch", arguments)
        self.take("InitializedEvent")

    def frames(self, thread=1):
        self.client.stack_trace(thread)
        return self.take("StackTraceResponse").stackFrames

    def variables(self, parent):
        self.client.variables(parent.variablesReference)
        return {each.name: each for each in self.take("VariablesResponse").variables}

    def evaluate(self, expression, context="watch"):
        self.client.evaluate(expression, context=context)
        return self.take("EvaluateResponse").result


@pytest.fixture
def editor(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([BINARY, "debug", "--dap"], cwd=tmp_path, **pipes) as adapter:
        try:
            session = Editor(adapter)
            yield session
            session.client.disconnect()
            adapter.stdin.write(session.client.send())
            assert adapter.wait(60) == 0
        finally:
            adapter.kill()


@pytest.mark.release
def test_an_editor_stops_at_an_mma_reads_a_and_goes_back(editor, tmp_path):
    program = programs.build(FRAGMENT, tmp_path / "fragment", "-arch=sm_80", "-lineinfo")
    client = editor.client
    assert editor.capabilities.supportsStepBack
    editor.launch(program=str(program), arch="sm_80", **{"as": ["a=f16[16,16]"]})
    assert "126 of 128 elements are wrong" in editor.output

    lines = [{"line": line_in(FRAGMENT, "asm(")}, {"line": 999}]
    client.set_breakpoints({"path": str(FRAGMENT)}, lines)
    found, missing = editor.take("SetBreakpointsResponse").breakpoints
    assert (found.verified, found.line) == (True, line_in(FRAGMENT, '"r"(a0)'))
    assert not missing.verified
    client.configuration_done()
    assert editor.take("StoppedEvent").reason == "breakpoint"
    client.threads()
    assert [each.name for each in editor.take("ThreadsResponse").threads] == ["CTA (0,0,0), warp 0"]

    source, assembly = editor.frames()
    assert (source.source.path, source.line) == (str(FRAGMENT), found.line)
    client.source(assembly.source.sourceReference)
    assert "mma.sync" in editor.take("SourceResponse").content.split("\n")[assembly.line - 1]
    client.scopes(source.id)
    scopes = {each.name: editor.variables(each) for each in editor.take("ScopesResponse").scopes}
    assert scopes["Operands"]["A"].value == "f16[16,16]"
    element = editor.variables(editor.variables(scopes["Operands"]["A"])["A[0]"])["A[0][8]"]
    assert element.value.startswith(editor.evaluate("a[8,0]") + ", in %r")
    assert "It comes from a[8,0]" in editor.evaluate("why A[0,8]", "repl")

    client.step_back(1)
    editor.take("StoppedEvent")
    assert editor.frames()[-2].line < found.line
    client.continue_(1)
    editor.take("StoppedEvent")
    client.data_breakpoint_info(element.evaluateName)
    client.set_data_breakpoints([{"dataId": editor.take("DataBreakpointInfoResponse").dataId}])
    client.reverse_continue(1)
    assert editor.take("StoppedEvent").reason == "data breakpoint"
    inlined = [line_in(FRAGMENT, text) for text in ("reinterpret_cast", "a2 = ")]
    assert [frame.line for frame in editor.frames()[:2]] == inlined


def test_an_editor_gets_errors_a_finding_and_the_end(editor, tmp_path):
    client = editor.client
    client.send_request("launch", {"launch": "missing"})
    assert "missing" in editor.take("ErrorResponse").message
    code = "mad.wide.u32 %rd0, %t, 4, %out;\nst.global.u32 [%rd0], %t;"
    launch = Launch(ptx.kernel(code, "out"), {"out": np.zeros(40, "i4")}, block=(64, 1, 1))
    editor.launch(launch=str(launch.save(tmp_path / "overrun")))
    client.configuration_done()
    stop = editor.take("StoppedEvent")
    assert (stop.reason, stop.threadId) == ("exception", 2)
    assert editor.frames(2)[0].line == ptx.line_of(launch.ptx, "st.global")
    assert editor.evaluate("%t[9]").startswith("41,")
    client.variables(12345)
    assert "12345" in editor.take("ErrorResponse").message
    client.continue_(2)
    assert editor.take("StoppedEvent").description == "The launch has ended"
    assert editor.evaluate("out[31]") == "31"
    client.continue_(1)
    editor.take("TerminatedEvent")


@pytest.mark.release
def test_an_editor_pauses_a_long_run(editor, tmp_path):
    code = "mov.b32 %r0, 0; again: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 30000000; @%p0 bra again;"
    editor.launch(launch=str(Launch(ptx.kernel(code)).save(tmp_path / "long")), stopOnEntry=True)
    editor.client.configuration_done()
    editor.take("StoppedEvent")
    editor.client.continue_(1)
    editor.client.pause(1)
    assert editor.take("StoppedEvent").reason == "pause"


@pytest.mark.parametrize("sent", [b"hello\r\n\r\n", b"Content-Length: 2\r\n\r\n[]", b"run\n"])
def test_what_is_no_message_is_refused(sent):
    done = subprocess.run([BINARY, "debug", "--dap"], input=sent, capture_output=True, check=False)
    assert done.returncode == 2
    assert b"Debug Adapter Protocol must" in done.stderr

package mcpwrap

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// stopGrace is how long a server has to end after its input is closed, and again after SIGTERM.
const stopGrace = 5 * time.Second

// Command is a server that speaks over stdio. Many also print a banner or a log line to their output,
// which most clients pass over and the SDK's own transport takes for the end. Here such a line goes to Stderr.
type Command struct {
	Line, Env []string
	Stderr    io.Writer
}

// Connect implements mcp.Transport. It starts the server.
func (c Command) Connect(ctx context.Context) (mcp.Connection, error) {
	command := exec.Command(c.Line[0], c.Line[1:]...)
	command.Env, command.Stderr = c.Env, c.Stderr
	input, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, mcp.DefaultMaxLineLength)
	messages := &messageReader{lines: lines, stray: c.Stderr}
	return (&mcp.IOTransport{Reader: io.NopCloser(messages), Writer: serverInput{input, command}}).Connect(ctx)
}

// messageReader gives the lines that are JSON-RPC.
type messageReader struct {
	lines  *bufio.Scanner
	stray  io.Writer
	unread bytes.Buffer
}

func (r *messageReader) Read(p []byte) (int, error) {
	for r.unread.Len() == 0 {
		if !r.lines.Scan() {
			return 0, cmp.Or(r.lines.Err(), io.EOF)
		}
		line := bytes.TrimSpace(r.lines.Bytes())
		isJSON := bytes.HasPrefix(line, []byte("{")) || bytes.HasPrefix(line, []byte("[{"))
		if isJSON && bytes.Contains(line, []byte(`"jsonrpc"`)) {
			r.unread.Write(line)
			r.unread.WriteByte('\n')
		} else {
			fmt.Fprintf(r.stray, "%s\n", line)
		}
	}
	return r.unread.Read(p)
}

// serverInput stops the server when it is closed, in the order that MCP prescribes.
type serverInput struct {
	io.WriteCloser
	command *exec.Cmd
}

func (s serverInput) Close() error {
	// None of these can fail unless the server has ended already.
	_ = s.WriteCloser.Close()
	defer time.AfterFunc(stopGrace, func() { _ = s.command.Process.Signal(syscall.SIGTERM) }).Stop()
	defer time.AfterFunc(2*stopGrace, func() { _ = s.command.Process.Kill() }).Stop()
	return s.command.Wait()
}

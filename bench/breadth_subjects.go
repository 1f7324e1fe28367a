package main

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/emersion/go-smtp"
	"github.com/tidwall/gjson"

	"github.com/wophost/wophost/bench/peers/front"
)

const (
	question = `{"resumeValue":{"action":"ask","question":"Is there a receipt?"}}`
	lastDay  = "2099-01-31"
)

// newAskedRun returns a run whose gate has a question to reply to.
func (f *fixture) newAskedRun() string {
	run := f.newRun()
	f.submit(gatePath(run), question, http.StatusOK, "runId")
	return run
}

// newFailedRun returns a run of the fixture's size whose last call was refused.
func (f *fixture) newFailedRun() string {
	refusing := strings.NewReplacer(f.echo.url, f.host.bench.receiver.origin+"/nowhere", ", webhook]", "]")
	f.check(f.define("failing", refusing.Replace(f.definition())))
	run := f.create(`{"workflowId":"failing","inputs":` + f.inputs + `}`)
	_, err := f.await(run, "", "failed")
	f.check(err)
	return run
}

// signedHook is a workflow whose sender has its own secret.
func (f *fixture) signedHook() string {
	f.check(f.define("signed", "triggers: [{type: webhook, config: {verify: stripe}}]\nnodes: [{id: a, type: core.noop}]"))
	return "signed"
}

// toolCall differs each time, so that it joins no other. Its arguments are a tenth of the fixture's input.
func (f *fixture) toolCall() string {
	return fmt.Sprintf(`{"workflowId":"approval","server":"files","tool":"delete","arguments":{"path":%q,"data":%s}}`, rand.Text(), records(f.kilobytes*100))
}

func (f *fixture) newToolCall() string {
	// Someone else must be able to approve it.
	f.newApprover()
	return f.submit("/mcp/calls", f.toolCall(), http.StatusOK, "runId")
}

func (f *fixture) newEndedToolCall() string {
	run := f.newToolCall()
	f.submit("/runs/"+inURL(run)+"/cancel", "{}", http.StatusOK, "runId")
	return run
}

func mcp(method, params string) recipe {
	return func(*fixture) call {
		return call{request: request{
			body:   fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params),
			header: map[string]string{"Accept": "application/json, text/event-stream"},
		}}
	}
}

// testFile tests the sample workflow with the fixture's input.
func (f *fixture) testFile() string {
	dir := f.newPath()
	f.check(os.Mkdir(dir, 0o700))
	f.check(os.WriteFile(filepath.Join(dir, "sample.yaml"), []byte("id: "+sample+"\n"+f.definition()), 0o600))
	test := filepath.Join(dir, "sample.test.yaml")
	f.check(os.WriteFile(test, fmt.Appendf(nil, "people: {%s: {groups: [approvers]}}\nresponses: {call: {status: 200}}\n"+
		"cases:\n- name: accepted\n  inputs: {data: %s}\n  steps: [{accept: gate, by: %[1]s}]\n  expect: {outcome: completed}\n", admin, records(f.kilobytes*100)), 0o600))
	return test
}

// spareTenant has one waiting run, and can be suspended and emptied.
func (f *fixture) spareTenant() string {
	t, err := f.host.newTenant(f.ctx, newName(f))
	if f.check(err); err != nil {
		return ""
	}
	defer t.close()
	_, err = t.create(creation(front.Approval))
	f.check(err)
	return t.name
}

func (f *fixture) suspendedTenant() string {
	name := f.spareTenant()
	f.check(with("--reason bench", fixed(name))(f, []string{"tenants", "suspend"})())
	return name
}

// storeCopy is a flag that names a copy of the store, for a command that needs its host stopped.
func (f *fixture) storeCopy() string {
	dir := f.newPath()
	f.check(with("", fixed(dir))(f, []string{"backup"})())
	return "--data-dir=" + dir
}

// moved copies the store into a new PostgreSQL server.
func moved(f *fixture, words []string) action {
	target, err := openDatabase(f.ctx)
	if f.check(err); err != nil {
		return nil
	}
	f.cleanups = append(f.cleanups, target.close)
	return with("--to "+target.URL, (*fixture).storeCopy)(f, words)
}

// wrapped times the proxy from its start until it has passed on the list of tools, which here are the host's own.
func wrapped(f *fixture, words []string) action {
	c := command(f.ctx, f.remote(), f.host.bench.wophost, append(words, "--server", "http://"+f.address+"/mcp", "--header", "Authorization: Bearer $WOPHOST_KEY")...)
	return func() error {
		return converse(c, []string{
			`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`,
			`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n" + `{"jsonrpc":"2.0","id":2,"method":"tools/list"}`,
		})
	}
}

// awaitStored waits for another goroutine to store a text.
func (f *fixture) awaitStored(what string, texts *sync.Map, key string) (text string) {
	if f.err == nil {
		f.err = until(f.ctx, what, time.Millisecond, func() (bool, error) {
			found, ok := texts.Load(key)
			text, _ = found.(string)
			return ok, nil
		})
	}
	return text
}

// converse sends each message to a program's standard input, and reads a line with its result.
func converse(c *exec.Cmd, messages []string) error {
	in, inErr := c.StdinPipe()
	out, outErr := c.StdoutPipe()
	if err := cmp.Or(inErr, outErr, c.Start()); err != nil {
		return err
	}
	var err error
	answers := bufio.NewReader(out)
	for i := 0; i < len(messages) && err == nil; i++ {
		fmt.Fprintln(in, messages[i])
		if answer, _ := answers.ReadString('\n'); !gjson.Get(answer, "result").Exists() {
			err = fmt.Errorf("the answer is %.400q", answer)
		}
	}
	return errors.Join(err, in.Close(), c.Wait())
}

// mailed sends a test message to a relay that takes anything.
func mailed(f *fixture, words []string) action {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if f.check(err); err != nil {
		return nil
	}
	relay := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return discardMail{}, nil }))
	go func() { _ = relay.Serve(listener) }() // the command reports a relay that is not there
	f.cleanups = append(f.cleanups, relay.Close)
	return with("ana@example.com --smtp-from bench@example.com --smtp-url smtp://"+listener.Addr().String())(f, words)
}

type discardMail struct{}

func (discardMail) Mail(string, *smtp.MailOptions) error { return nil }
func (discardMail) Rcpt(string, *smtp.RcptOptions) error { return nil }
func (discardMail) Data(io.Reader) error                 { return nil }
func (discardMail) Reset()                               {}
func (discardMail) Logout() error                        { return nil }

package requireapproval

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/hosttest"
)

func TestExamples(t *testing.T) {
	for interpreter, script := range map[string]string{"python3": "require_approval.py", "node": "require_approval.mjs"} {
		t.Run(interpreter, func(t *testing.T) {
			if _, err := exec.LookPath(interpreter); err != nil {
				t.Skip(err)
			}
			t.Parallel()
			server := hosttest.Start(t)
			server.Admin("acme").Do(http.MethodPut, "/admin/approvers/ana", hosttest.Object{"groups": []string{"approvers"}}).Want(http.StatusOK)
			ana := server.As("acme", "ana")
			agent := server.NewKey("acme", auth.KeyRequest{Subject: "agent", Service: true, Scopes: []string{"runs:create", "runs:read"}})

			const edit = `{"action":"edit-accept","editedArtifactData":{"amount":60}}`
			for _, test := range []struct {
				resumeValue, flag string
				restart, approved bool
				output            string
			}{
				{resumeValue: `{"action":"accept"}`, restart: true, approved: true, output: `{"amount":120}`},
				{resumeValue: edit, flag: "--allow-edit", approved: true, output: `{"amount":60}`},
				{resumeValue: edit, output: "edited"},
				{resumeValue: `{"action":"accept"}`, flag: "--answer", approved: true, output: `Why?{"amount":120}`},
				{resumeValue: `{"action":"refine","refineFeedback":{"scope":"whole","text":"why?"}}`, output: "sent-back:why?"},
				{resumeValue: `{"action":"reject","feedback":"no"}`, output: "rejected:no"},
			} {
				var output hosttest.Output
				command := exec.CommandContext(t.Context(), interpreter, script, "Refund?", `{"amount":120}`, test.flag)
				command.Env = append(os.Environ(), "WOPHOST_URL="+server.URL, "WOPHOST_KEY="+agent, "no_proxy=*")
				command.Stdin, command.Stdout, command.Stderr = strings.NewReader("It broke.\n"), &output, &output
				if err := command.Start(); err != nil {
					t.Fatal(err)
				}
				var waiting []hosttest.JSON
				hosttest.Eventually(t, "the request for approval", func() bool {
					waiting = ana.Get("/approvals").At("approvals").Items()
					return len(waiting) > 0
				})
				if test.restart {
					server.Stop()
					turnAwayOnce(t, server.Config.Listen)
					server.Restart()
				}
				if test.flag == "--answer" {
					ana.Run(waiting[0].Text("runId")).Resolve("gate", hosttest.Object{"action": "ask", "question": "Why?"}).Want(http.StatusOK)
					replied := ana.Get("/approvals/" + url.PathEscape(waiting[0].Text("approvalId")) + "?wait=30&asksSeen=1")
					if reply := replied.Text("asks.1.comment"); reply != "It broke." {
						t.Errorf("the reply is %q", reply)
					}
				}
				ana.Post(ana.Run(waiting[0].Text("runId")).Path+"/interrupts/gate", `{"resumeValue":`+test.resumeValue+`}`).Want(http.StatusOK)

				err := command.Wait()
				_, refused := errors.AsType[*exec.ExitError](err)
				if got := strings.Join(strings.Fields(output.String()), ""); refused == test.approved || got != test.output {
					t.Errorf("after %s the example printed %q and ended with %v", test.resumeValue, output.String(), err)
				}
				if left := ana.Get("/approvals").At("approvals").Items(); len(left) != 0 {
					t.Errorf("it asked twice: %s", left)
				}
			}
		})
	}
}

// turnAwayOnce takes the stopped host's address and hangs up on one connection,
// so that the example is sure to have met the outage.
func turnAwayOnce(t *testing.T, address string) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	defer time.AfterFunc(hosttest.Patience, func() { listener.Close() }).Stop()
	conn, err := listener.Accept()
	if err != nil {
		t.Fatalf("the example did not try again: %v", err)
	}
	conn.Close()
}

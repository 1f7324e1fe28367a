package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/webhooks"
)

//go:embed demo.yaml
var demoWorkflow []byte

const demoPatience = time.Minute

func demoCommand() *cobra.Command {
	cmd := define("demo", "Try a run, its signed callback and its approval, with no set-up", "wophost demo", "wophost demo --once")
	cmd.Long = "Start a real host on throwaway data, with an example workflow and a local receiver.\n" +
		"It shows a guarded URL being refused, a verified callback, and how to approve, and keeps serving."
	once := cmd.Flags().Bool("once", false, "approve through the token and exit, with 0 only if the run completed")
	config := host.Defaults()
	cmd.Flags().StringVar(&config.Listen, "listen", config.Listen, "`address` to listen on; with --once, any free port")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *once && !cmd.Flags().Changed("listen") {
			config.Listen = "127.0.0.1:0"
		}
		if config.DataDir, err = os.MkdirTemp("", "wophost-demo-"); err != nil {
			return err
		}
		defer os.RemoveAll(config.DataDir)
		config.Version = version()
		config.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
		return runDemo(cmd.Context(), cmd.OutOrStdout(), config, *once)
	}
	return cmd
}

type demo struct {
	out    io.Writer
	once   bool
	host   *host.Host
	inbox  net.Listener
	client *client.Client
	tasks  *errgroup.Group
}

func runDemo(ctx context.Context, out io.Writer, config host.Config, once bool) (err error) {
	d := &demo{out: out, once: once}
	if d.inbox, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	defer d.inbox.Close()
	config.Egress.Allow = []string{d.receiverURL()}
	if d.host, err = host.Open(ctx, config); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	d.tasks, ctx = errgroup.WithContext(ctx)
	d.tasks.Go(func() error { return d.host.Serve(ctx) })
	d.tasks.Go(func() error {
		err := d.tour(ctx)
		if once {
			stop()
		} else if ctx.Err() != nil {
			return nil // Ctrl-C is the usual way out
		}
		return err
	})
	return d.tasks.Wait()
}

func (d *demo) receiverURL() string { return "http://" + d.inbox.Addr().String() }

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

func (d *demo) tour(ctx context.Context) error {
	key, err := createAdminKey(ctx, d.host.Keys, "demo", "you")
	if err != nil {
		return err
	}
	if d.client, err = client.New(d.host.ListenURL(), key); err != nil {
		return err
	}
	if err := d.client.Call(ctx, putWorkflow("refund", demoWorkflow), nil); err != nil {
		return err
	}
	callbacks, err := d.startReceiver(ctx)
	if err != nil {
		return err
	}
	d.say("wophost is listening on %s, with data that is deleted on exit.", d.host.ListenURL())

	// The guard is shown the demo's own port, so that nothing else could be reached even without it.
	guarded := "https://" + d.host.Addr() + "/admin"
	_, err = d.startRun(ctx, guarded)
	if refusal, refused := errors.AsType[*fault.Error](err); !refused || refusal.Details.Field != "callbackUrl" {
		return errors.Join(fmt.Errorf("the callback URL %s was not refused", guarded), err)
	}
	d.say("\n1. A callback URL that points inward is refused:\n     %s\n     400 %s", guarded, err)

	runID, err := d.startRun(ctx, d.receiverURL()+"/callback")
	if err != nil {
		return err
	}
	d.say("\n2. The demo's receiver, %s, is on the allow list. A refund starts, and waits for a person:\n     %s", d.receiverURL(), runID)

	var callback jsontext.Value
	select {
	case callback = <-callbacks:
	case <-time.After(demoPatience):
		return errors.New("no verified callback arrived")
	case <-ctx.Done():
		return ctx.Err()
	}
	d.say("\n3. The callback arrived, and its signature is verified:\n     %s: %s", textAt(callback, "event.type"), textAt(callback, "event.payload.data.title"))

	if d.once {
		approve := client.Request{Method: http.MethodPost, Path: client.Path("interrupts", textAt(callback, "token")), Body: resolution{vote{Action: gate.ActionAccept}}}
		// The token is the whole credential.
		approver, _ := client.New(d.host.ListenURL(), "")
		if err := approver.Call(ctx, approve, nil); err != nil {
			return err
		}
		d.say("\n4. Approved, by posting the callback's token back.")
	} else {
		d.invite(callback, key)
	}
	return d.finish(ctx, runID)
}

func (d *demo) startReceiver(ctx context.Context) (<-chan jsontext.Value, error) {
	var callback webhooks.CallbackSecret
	if err := d.client.Get(ctx, callbackSecretPath, &callback); err != nil {
		return nil, err
	}
	first := make(chan jsontext.Value, 1)
	var seen bool
	r := &receiver{
		secrets: []string{callback.Secret}, status: http.StatusNoContent,
		onRefusal: func(err error) { d.say("The receiver refused a request: %v", err) },
		onDelivery: func(_ http.Header, body jsontext.Value) {
			if seen {
				d.say("\nAnother verified callback. Open to decide: %s", textAt(body, "approvalUrl"))
				return
			}
			seen = true
			first <- body
		},
	}
	d.tasks.Go(func() error { return serveUntilDone(ctx, d.inbox, r) })
	return first, nil
}

func (d *demo) startRun(ctx context.Context, callbackURL string) (string, error) {
	run := newRun{WorkflowID: "refund", CallbackURL: callbackURL, Inputs: map[string]jsontext.Value{
		"customer": jsontext.Value(`"Ana Lima"`), "amount": jsontext.Value(`720`),
	}}
	var created createdRun
	err := d.client.Call(ctx, client.Request{Method: http.MethodPost, Path: "/runs", Body: run}, &created)
	return created.RunID, err
}

func (d *demo) invite(callback jsontext.Value, key string) {
	d.say(`
4. Decide in your browser:
     %s
   or as a program would:
     curl -H 'Content-Type: application/json' -H 'Prefer: wait=10' -d '{"resumeValue":{"action":"accept"}}' %s

   The console is at %s/console. Sign in with this key, which also serves the command line:
     %s

Waiting for your decision. Ctrl-C ends the demo.`, textAt(callback, "approvalUrl"), textAt(callback, "interruptUrl"), d.host.ListenURL(),
		clientEnvironment(d.host.ListenURL(), key))
}

func (d *demo) finish(ctx context.Context, runID string) error {
	if d.once {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, demoPatience)
		defer cancel()
	}
	end, err := d.client.Follow(ctx, runID, func(client.Event) {})
	if err != nil {
		return err
	}
	d.say("\n5. The run has ended: %s.", end.Outcome)
	if !d.once {
		d.say("   The host is still serving. Start another with:\n     wophost runs create refund -i customer=Bo -i amount:=45 --callback-url %s", d.receiverURL())
	} else if end.Outcome != client.Completed {
		return errors.New("the run did not complete")
	}
	return nil
}

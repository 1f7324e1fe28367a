package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/webhooks"
)

// An event may carry a megabyte each of inputs, outputs and an artifact.
const maxDeliveryBytes = 16 << 20

// receiver verifies deliveries, and tells of one at a time.
type receiver struct {
	secrets    []string
	status     int
	onDelivery func(header http.Header, body jsontext.Value)
	onRefusal  func(error)

	telling sync.Mutex
}

// serveUntilDone blocks until ctx ends.
func serveUntilDone(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadTimeout: 30 * time.Second}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := r.verify(request.Header, http.MaxBytesReader(w, request.Body, maxDeliveryBytes))
	r.telling.Lock()
	defer r.telling.Unlock()
	if err != nil {
		r.onRefusal(err)
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	r.onDelivery(request.Header, body)
	var challenge webhooks.Challenge
	if json.Unmarshal(body, &challenge) == nil && challenge.Type == webhooks.TypeVerification {
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, webhooks.Challenge{Challenge: challenge.Challenge}) // the sender reports a lost answer
		return
	}
	w.WriteHeader(r.status)
}

func (r *receiver) verify(header http.Header, content io.Reader) (jsontext.Value, error) {
	body, err := io.ReadAll(content)
	if err != nil {
		return nil, err
	}
	err = webhooks.ErrBadSignature
	for _, secret := range r.secrets {
		if _, err = webhooks.Verify(secret, header, body, time.Now()); !errors.Is(err, webhooks.ErrBadSignature) {
			break
		}
	}
	if err == nil && !jsontext.Value(body).IsValid() {
		err = errors.New("the body is not JSON")
	}
	return body, err
}

// mockService plays a service that a workflow calls. It prints no header, since those hold credentials.
func mockService(out io.Writer, status int, reply string) http.Handler {
	var printing sync.Mutex
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxDeliveryBytes))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		printing.Lock()
		fmt.Fprintln(out, printable(request.Method+" "+request.RequestURI+" "+string(body)))
		printing.Unlock()
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, reply)
	})
}

func listenCommand() *cobra.Command {
	cmd := define("listen", "Receive deliveries on this machine, verify them and print them",
		"wophost listen", `wophost listen --secret "$WEBHOOK_SECRET" --status 500`, `wophost listen --mock --reply '{"paid": true}'`)
	cmd.Long = "Receive callbacks and webhooks, verify their signatures and print them.\n\n" +
		"Without --secret it asks the host for the tenant's callback secret, which takes an admin's WOPHOST_KEY.\n" +
		"With --mock it plays a service that a workflow calls: it prints any request, and verifies nothing.\n" +
		"The host must be allowed to reach it: wophost serve --egress-allow http://127.0.0.1:9000"
	r := &receiver{
		onDelivery: func(header http.Header, body jsontext.Value) { showDelivery(cmd, header, body) },
		onRefusal:  func(err error) { cmd.PrintErrln("Refused a request:", err) },
	}
	address := cmd.Flags().String("address", "127.0.0.1:9000", "`address` to listen on")
	cmd.Flags().StringArrayVar(&r.secrets, "secret", nil, "a signing `secret` to accept; repeat it for several")
	cmd.Flags().IntVar(&r.status, "status", http.StatusNoContent, "status to answer with; 500 shows the host's retries")
	mock := cmd.Flags().Bool("mock", false, "play a service that a workflow calls: print and answer any request")
	reply := cmd.Flags().String("reply", "{}", "the `JSON` that --mock answers with")
	urlFlag(cmd)
	jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if r.status < 200 || r.status > 599 {
			return usageErrorf("--status is %d, but must be from 200 to 599", r.status)
		}
		var handler http.Handler = r
		switch {
		case *mock && (cmd.Flags().Changed("secret") || wantsJSON(cmd)):
			return usageErrorf("--mock verifies nothing and prints plain lines, so it takes neither --secret nor --json")
		case *mock && !jsontext.Value(*reply).IsValid():
			return usageErrorf("--reply is not JSON")
		case *mock:
			if !cmd.Flags().Changed("status") {
				r.status = http.StatusOK
			}
			handler = mockService(cmd.OutOrStdout(), r.status, *reply)
		case cmd.Flags().Changed("reply"):
			return usageErrorf("--reply needs --mock")
		case len(r.secrets) == 0:
			if os.Getenv("WOPHOST_KEY") == "" {
				return usageErrorf("give --secret, or set WOPHOST_KEY to an admin's key to use the tenant's callback secret")
			}
			c, err := connect(cmd)
			if err != nil {
				return err
			}
			var callback webhooks.CallbackSecret
			if err := c.Get(cmd.Context(), callbackSecretPath, &callback); err != nil {
				return fmt.Errorf("get the callback secret: %w", err)
			}
			r.secrets = []string{callback.Secret}
		}
		listener, err := net.Listen("tcp", *address)
		if err != nil {
			return fmt.Errorf("%w (choose another address with --address)", err)
		}
		cmd.PrintErrf("Receiving at http://%s\n", listener.Addr())
		return serveUntilDone(cmd.Context(), listener, handler)
	}
	return cmd
}

func showDelivery(cmd *cobra.Command, header http.Header, body jsontext.Value) {
	out := cmd.OutOrStdout()
	if wantsJSON(cmd) {
		line, _ := json.Marshal(body) // it is valid
		fmt.Fprintln(out, printable(string(line)))
		return
	}
	kind := textAt(body, "event.type") + textAt(body, "type")
	fmt.Fprintf(out, "%s  verified  %s  %s\n", time.Now().Format(time.TimeOnly), kind, printable(header.Get(webhooks.HeaderDeliveryID)))
	_ = showJSON(out, body)
	if link := textAt(body, "approvalUrl"); link != "" {
		fmt.Fprintln(out, "Open to decide:", link)
	}
}

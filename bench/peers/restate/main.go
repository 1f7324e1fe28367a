// Command restate is the service that runs the workloads for a Restate server. Its
// handlers are plain ones, Restate's fastest kind, and clients call them through
// that server's ingress.
package main

import (
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"sync"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"

	"github.com/wophost/wophost/bench/peers/front"
)

func main() {
	var s service
	listen := flag.String("listen", "", "address to listen on")
	flag.StringVar(&s.callURL, "call", "", "URL that the steps of three-calls post to")
	flag.StringVar(&s.shop.URL, "shop", "", "URL of the services that a refund calls")
	flag.StringVar(&s.shop.Secret, "secret", "", "secret that signs a refund's notices and events")
	flag.Parse()
	log.Fatal(s.serve(*listen))
}

type service struct {
	callURL string
	shop    front.Shop
	// gates has a channel for the awakeable of each run of Approval.
	gates sync.Map
}

// input carries the client's own name for the run.
type input struct {
	RunID  string              `json:"runId"`
	Inputs front.RefundRequest `json:"inputs"`
}

func (s *service) serve(address string) error {
	handler, err := server.NewRestate().
		WithLogger(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}), true).
		Bind(restate.NewService("bench").
			Handler("ThreeNodes", restate.NewServiceHandler(threeNodes)).
			Handler("ThreeCalls", restate.NewServiceHandler(s.threeCalls)).
			Handler("Approval", restate.NewServiceHandler(s.approval)).
			Handler("Refund", restate.NewServiceHandler(s.refund))).
		Handler()
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", handler)
	mux.HandleFunc("GET /gates/{run}", s.tellAwakeable)
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	return (&http.Server{Addr: address, Handler: mux, Protocols: &protocols}).ListenAndServe()
}

type step = func(restate.RunContext) (string, error)

func inTurn(ctx restate.Context, in input, steps ...step) (front.Answer, error) {
	for _, step := range steps {
		if _, err := restate.Run(ctx, step); err != nil {
			return front.Answer{}, err
		}
	}
	return front.Completed(in.RunID), nil
}

func threeNodes(ctx restate.Context, in input) (front.Answer, error) {
	nothing := func(restate.RunContext) (string, error) { return "", nil }
	return inTurn(ctx, in, nothing, nothing, nothing)
}

func (s *service) threeCalls(ctx restate.Context, in input) (front.Answer, error) {
	call := func(ctx restate.RunContext) (string, error) { return front.Call(ctx, s.callURL) }
	return inTurn(ctx, in, call, call, call)
}

// approval hands over its awakeable in memory and sets no timer, which is Restate's best case.
func (s *service) approval(ctx restate.Context, in input) (front.Answer, error) {
	decision := restate.Awakeable[string](ctx)
	select {
	case s.gate(in.RunID) <- decision.Id():
	default: // a replay
	}
	return front.Completed(in.RunID), accepted(decision)
}

func accepted(decision restate.AwakeableFuture[string]) error {
	action, err := decision.Result()
	if err != nil {
		return err
	}
	if action != "accept" {
		return restate.TerminalErrorf("the decision was %q", action)
	}
	return nil
}

func (s *service) gate(run string) chan string {
	gate, _ := s.gates.LoadOrStore(run, make(chan string, 1))
	return gate.(chan string)
}

// tellAwakeable answers once the run waits.
func (s *service) tellAwakeable(w http.ResponseWriter, r *http.Request) {
	run := r.PathValue("run")
	defer s.gates.Delete(run)
	select {
	case id := <-s.gate(run):
		fmt.Fprint(w, id)
	case <-r.Context().Done():
	}
}

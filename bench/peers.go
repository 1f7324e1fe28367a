package main

import (
	"context"
	"net"
	"path/filepath"
	"strconv"
)

// trust makes the receiver's certificate a peer's root.
func (b *bench) trust() []string { return []string{"SSL_CERT_FILE=" + b.receiver.certificate} }

func (b *bench) peerTarget(s *system, newDriver func(*client) driver) *target {
	t := &tenant{address: s.address, callbackSecret: webhookSecret}
	return &target{system: s, tenant: t, shop: b.receiver.openShop(t), newDriver: newDriver}
}

func (b *bench) prepareDBOS(ctx context.Context, s *system) (func() (*target, error), error) {
	binary, err := b.build(ctx, ".", "./peers/dbos")
	t := b.peerTarget(s, newWaitingDriver)
	args := []string{"-listen", s.address, "-call", b.receiver.calls.url, "-shop", t.shop.URL, "-secret", t.shop.Secret, "-sqlite", filepath.Join(s.dir, "dbos.db")}
	if s.database.isAway() {
		// At some 30 round trips a run, its own pool of 20 would be the limit.
		args = append(args, "-postgres", s.database.URL+"&pool_max_conns="+strconv.Itoa(manyClients))
	} else if s.database != nil {
		args = append(args, "-postgres", s.database.URL)
	}
	s.launch = func(ctx context.Context) error { return s.spawn(ctx, b.trust(), binary, args...) }
	return func() (*target, error) { return t, nil }, err
}

// Untuned, each hand-off of a task inside the server takes 50 ms.
var temporalSettings = []string{
	"history.transferProcessorMaxPollRPS=10000",
	"matching.numTaskqueueReadPartitions=1",
	"matching.numTaskqueueWritePartitions=1",
	"system.enableEagerWorkflowStart=true",
	"system.enableActivityEagerExecution=true",
	"frontend.enableServerVersionCheck=false",
}

func (b *bench) prepareTemporal(ctx context.Context, s *system) (func() (*target, error), error) {
	worker, err := b.build(ctx, ".", "./peers/temporal")
	if err != nil {
		return nil, err
	}
	server, err := freeAddress()
	if err != nil {
		return nil, err
	}
	ip, port, err := net.SplitHostPort(server)
	args := []string{
		"server", "start-dev", "--headless", "--ip", ip, "--port", port, "--db-filename", filepath.Join(s.dir, "temporal.db"),
		"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL",
	}
	for _, setting := range temporalSettings {
		args = append(args, "--dynamic-config-value", setting)
	}
	s.launch = func(ctx context.Context) error {
		if err := s.spawn(ctx, nil, "temporal", args...); err != nil {
			return err
		}
		if err := s.newest().awaitLog(ctx, "Server:"); err != nil {
			return err
		}
		return s.spawn(ctx, b.trust(), worker, "-listen", s.address, "-call", b.receiver.calls.url, "-server", server)
	}
	return func() (*target, error) { return b.peerTarget(s, newWaitingDriver), nil }, err
}

package main

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"

	"github.com/wophost/wophost/bench/peers/front"
)

// prepareRestate runs a Restate server, with its ingress at the system's address, and the service that it invokes.
func (b *bench) prepareRestate(ctx context.Context, s *system) (func() (*target, error), error) {
	binary, buildErr := b.build(ctx, ".", "./peers/restate")
	service, serviceErr := freeAddress()
	admin, adminErr := freeAddress()
	fabric, fabricErr := freeAddress()
	// Its log is synced by default. More partitions are slower on a few cores.
	settings := []string{
		"RESTATE_DISABLE_TELEMETRY=true", "RESTATE_DEFAULT_NUM_PARTITIONS=1", "RESTATE_LOG_FILTER=warn",
		"RESTATE_BASE_DIR=" + filepath.Join(s.dir, "restate"), "RESTATE_NODE_NAME=bench",
		"RESTATE_LISTEN_MODE=tcp", "RESTATE_BIND_IP=127.0.0.1", "RESTATE_ADVERTISED_HOST=127.0.0.1",
		"RESTATE_BIND_ADDRESS=" + fabric, "RESTATE_ADVERTISED_ADDRESS=http://" + fabric,
		"RESTATE_ADMIN__BIND_ADDRESS=" + admin, "RESTATE_INGRESS__BIND_ADDRESS=" + s.address,
	}
	t := b.peerTarget(s, func(c *client) driver { return newIngressDriver(c, service) })
	registered := false
	s.launch = func(ctx context.Context) error {
		if err := s.spawn(ctx, b.trust(), binary, "-listen", service, "-call", b.receiver.calls.url, "-shop", t.shop.URL, "-secret", t.shop.Secret); err != nil {
			return err
		}
		if err := s.spawn(ctx, settings, "restate-server", "--no-logo"); err != nil || registered {
			return err
		}
		registered = true
		c := newClient(admin, "")
		defer c.close()
		return s.newest().await(ctx, func() bool {
			_, err := c.post("/deployments", `{"uri":"http://`+service+`"}`, http.StatusCreated)
			return err == nil
		})
	}
	// Its health check answers before it can run anything.
	s.ready = func(c *client) error { return t.newDriver(c).complete(front.ThreeNodes) }
	return func() (*target, error) { return t, nil }, errors.Join(buildErr, serviceErr, adminErr, fabricErr)
}

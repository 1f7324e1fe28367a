package host

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/loop"
)

const (
	// Longer than the usual proxies keep an idle connection, so that they close first.
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	pruneInterval  = time.Minute
)

// Serve works until ctx ends, and then shuts down in order: it stops taking
// requests, lets those in flight finish, stops the background work, and closes
// the database last.
func (h *Host) Serve(ctx context.Context) error {
	log := h.config.Log
	// Requests that are draining still need the background work.
	working, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	for _, work := range h.workers {
		workers.Go(func() { work(working) })
	}

	failed := make(chan error, 2)
	server := h.newServer(h.api)
	server.RegisterOnShutdown(h.api.Drain)
	go func() {
		if h.certificate == nil {
			failed <- server.Serve(h.listener)
			return
		}
		server.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: h.certificate.get}
		failed <- server.ServeTLS(h.listener, "", "")
	}()
	metricsServer := h.newServer(h.metrics.Handler(log))
	if h.metricsListener != nil {
		log.Info("serving metrics", "address", h.metricsListener.Addr())
		go func() { failed <- metricsServer.Serve(h.metricsListener) }()
	}
	log.Info("serving", "address", h.Addr(), "publicUrl", h.PublicURL(), "version", h.config.Version)
	if h.config.PublicURL == "" && (!isLoopback(h.config.Listen) || h.mail != nil) {
		log.Warn("links will be built from the listening address; set --public-url to the one that people use")
	}

	var failure error
	select {
	case failure = <-failed:
	case <-ctx.Done():
	}
	log.Info("shutting down")
	draining, cancel := context.WithTimeout(working, h.config.ShutdownTimeout)
	defer cancel()
	if server.Shutdown(draining) != nil {
		log.Warn("some requests outlasted --shutdown-timeout and were cut off")
		server.Close()
	}
	metricsServer.Close()
	stopWork()
	workers.Wait()
	return errors.Join(failure, h.Close())
}

// newServer sets no read or write timeout, which would end event streams: the
// API sets deadlines for each body and each frame instead.
func (h *Host) newServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: h.config.ClientTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(h.config.Log.Handler(), slog.LevelWarn),
	}
}

func (h *Host) keepPruning(ctx context.Context) {
	loop.Run(ctx, h.config.Log, "pruning", nil, func(ctx context.Context) (time.Duration, error) {
		var failures error
		for _, prune := range h.pruners {
			failures = errors.Join(failures, prune(ctx))
		}
		return pruneInterval, errors.Join(failures, h.DB.Shrink(ctx))
	})
}

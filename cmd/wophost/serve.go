package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/telemetry"
)

const firstTenant = "default"

func serveCommand() *cobra.Command {
	config := settings{Config: host.Defaults()}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the host",
		Example: "  wophost serve\n" +
			"  wophost serve --listen :8787 --public-url https://approvals.example.com --workflows ./workflows",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options := &slog.HandlerOptions{Level: config.logLevel}
			lines := &logBuffer{out: cmd.ErrOrStderr()}
			defer lines.flush()
			switch config.logFormat {
			case "text":
				config.Log = slog.New(slog.NewTextHandler(lines, options))
			case "json":
				config.Log = slog.New(slog.NewJSONHandler(lines, options))
			default:
				return usageErrorf("--log-format is %q, but must be text or json", config.logFormat)
			}
			config.Version = version()
			var err error
			if config.TracesEndpoint, err = telemetry.Endpoint(os.Getenv); err != nil {
				config.Log.Warn("no traces will be sent", "error", err)
			}
			h, err := host.Open(cmd.Context(), config.Config)
			if err != nil {
				return err
			}
			if err := greet(cmd.Context(), cmd.OutOrStdout(), h, config.Storage); err != nil {
				return errors.Join(err, h.Close())
			}
			go tuneCollector()
			addSpareThread()
			return h.Serve(cmd.Context())
		},
	}
	cmd.Flags().SortFlags = false
	for _, section := range settingSections {
		section.declare(cmd.Flags(), &config)
	}
	return cmd
}

// greet shows a first key only on a terminal: anywhere else it would end up in a log.
func greet(ctx context.Context, out io.Writer, h *host.Host, storage host.Storage) error {
	fmt.Fprintf(out, "wophost %s is listening on %s\nConsole: %s/console\n", version(), h.ListenURL(), h.PublicURL())
	if exists, err := h.Keys.Any(ctx); err != nil || exists {
		return err
	}
	if !isTerminal(out) {
		where := ""
		if storage.DatabaseURL != "" {
			where = " --database-url URL"
		} else if storage.DataDir != host.Defaults().DataDir {
			where = " --data-dir " + shellQuote(storage.DataDir)
		}
		fmt.Fprintf(out, "There is no API key yet. Make one with:\n  wophost keys create --tenant %s --subject admin --admin%s\n", firstTenant, where)
		return nil
	}
	key, err := createAdminKey(ctx, h.Keys, firstTenant, "admin")
	if err == nil {
		fmt.Fprintf(out, "\nThis is the admin key of the tenant %q. It is shown only once.\n  %s\n\n", firstTenant, clientEnvironment(h.ListenURL(), key))
	}
	return err
}

// clientEnvironment is the line to paste into this system's usual shell.
func clientEnvironment(url, key string) string {
	if runtime.GOOS == "windows" {
		return fmt.Sprintf("$env:WOPHOST_URL='%s'; $env:WOPHOST_KEY='%s'", url, key)
	}
	return fmt.Sprintf("export WOPHOST_URL=%s WOPHOST_KEY=%s", url, key)
}

func createAdminKey(ctx context.Context, keys *auth.Keys, tenant, subject string) (string, error) {
	key, err := keys.Create(ctx, auth.Operator(tenant), auth.KeyRequest{Subject: subject, Scopes: everyScope()}, nil)
	return key.Secret, err
}

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
)

func moveCommand() *cobra.Command {
	var storage host.Storage
	var to string
	cmd := &cobra.Command{
		Use:   "move --to URL",
		Short: "Move a SQLite store to PostgreSQL",
		Long: "Copy a SQLite store into an empty PostgreSQL database, and check the copy. Stop the server first.\n" +
			"Waiting runs, links already sent, keys and the audit log go on working. If the move fails or is\n" +
			"killed, PostgreSQL keeps none of it, and it can be run again.",
		Example: "  wophost move --data-dir /var/lib/wophost --to postgres://wophost@db.example.com/wophost",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// An unset variable would otherwise mean the driver's default server.
			if !strings.HasPrefix(to, "postgres://") && !strings.HasPrefix(to, "postgresql://") {
				return usageErrorf("--to must be a PostgreSQL URL, such as postgres://wophost@db.example.com/wophost")
			}
			// The environment may already be set up for the destination.
			storage.DatabaseURL = ""
			if err := mustExist(storage); err != nil {
				return err
			}
			var rows int64
			due := eachSecond()
			err := storage.Move(cmd.Context(), to, func(moved store.Moved) {
				if moved.Checked && moved.Rows > 0 {
					rows += moved.Rows
					cmd.PrintErrf("%s: %d copied and checked\n", moved.Table, moved.Rows)
				} else if !moved.Checked && due() {
					cmd.PrintErrf("%s: %d of %d\n", moved.Table, moved.Rows, moved.All)
				}
			})
			if err != nil {
				return err
			}
			key := "the same WOPHOST_MASTER_KEY"
			if storage.MasterKey == "" {
				key = "WOPHOST_MASTER_KEY set to the text of " + filepath.Join(storage.DataDir, seal.KeyFile)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Moved %d rows. Now serve with --database-url, the same --public-url, and %s.\n", rows, key)
			return nil
		},
	}
	storageFlags(cmd.Flags(), &storage)
	cobra.CheckErr(cmd.Flags().MarkHidden("database-url"))
	cmd.Flags().StringVar(&to, "to", "", "`URL` of the empty PostgreSQL database (required); with a password, give it as WOPHOST_TO")
	require(cmd, "to")
	return cmd
}

// eachSecond paces lines of progress.
func eachSecond() (due func() bool) {
	last := time.Now()
	return func() bool {
		if time.Since(last) < time.Second {
			return false
		}
		last = time.Now()
		return true
	}
}

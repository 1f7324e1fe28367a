package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/host"
)

func rotateMasterKeyCommand() *cobra.Command {
	var storage host.Storage
	cmd := &cobra.Command{
		Use:   "rotate-master-key",
		Short: "Replace the master key; runs, links and secrets go on working",
		Long: "Replace the master key. Stop every server first.\n" +
			"A key file in the data folder is replaced with a new one. If the key is WOPHOST_MASTER_KEY, give the\n" +
			"new one as WOPHOST_NEW_MASTER_KEY. If the command is killed nothing is lost: run it again.",
		Example: "  wophost rotate-master-key --data-dir /var/lib/wophost\n" +
			"  wophost rotate-master-key --database-url \"$URL\"",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := mustExist(storage); err != nil {
				return err
			}
			due := eachSecond()
			rotation, err := storage.RotateMasterKey(cmd.Context(), os.Getenv("WOPHOST_NEW_MASTER_KEY"), func(table string, rows int) {
				if due() {
					cmd.PrintErrf("%s: %d rows sealed again\n", table, rows)
				}
			})
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if rotation.KeyFile != "" {
				fmt.Fprintf(out, "Rotated. The new key is in %s.\n", rotation.KeyFile)
			} else {
				fmt.Fprintln(out, "Rotated. Start every host with the new key as WOPHOST_MASTER_KEY.")
			}
			fmt.Fprintln(out, "Earlier backups still need the old key, so take a new one.")
			if rotation.Format1 {
				fmt.Fprintln(out, "Callback and hook secrets are unchanged, and came from this store's first master key. If that key leaked, rotate them too.")
			}
			return nil
		},
	}
	storageFlags(cmd.Flags(), &storage)
	return cmd
}

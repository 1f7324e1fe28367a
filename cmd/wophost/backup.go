package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
)

func backupCommand() *cobra.Command {
	var storage host.Storage
	cmd := &cobra.Command{
		Use:   "backup FOLDER",
		Short: "Copy a SQLite store and its master key, while the server runs",
		Long: "Copy a SQLite store, as of one moment, and its master key into a new folder.\n" +
			"That folder is a data folder: to restore, serve from it or from a copy of it.",
		Example: "  wophost backup /backups/wophost-monday\n  wophost serve --data-dir /backups/wophost-monday",
		Args:    namedArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if storage.DatabaseURL != "" {
				return errors.New("back PostgreSQL up with pg_dump, and keep WOPHOST_MASTER_KEY: the dump is of no use without it")
			}
			return backUp(cmd, storage.DataDir, args[0])
		},
	}
	storageFlags(cmd.Flags(), &storage)
	return cmd
}

func backUp(cmd *cobra.Command, dataDir, dest string) error {
	if entries, _ := os.ReadDir(dest); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; a backup goes into a new folder", dest)
	}
	if err := store.MakePrivateDir(dest); err != nil {
		return err
	}
	shown := -1
	err := store.Backup(cmd.Context(), dataDir, dest, func(copied, all int) {
		if percent := copied * 100 / all; percent/10 > shown {
			shown = percent / 10
			cmd.PrintErrf("Copied %d%%\n", percent)
		}
	})
	if err != nil {
		return err
	}
	key, err := os.ReadFile(filepath.Join(dataDir, seal.KeyFile))
	note := "It holds the master key, so keep it as secret as the original."
	if errors.Is(err, fs.ErrNotExist) {
		note, err = "The master key is not in the data folder, so keep WOPHOST_MASTER_KEY too: the backup is of no use without it.", nil
	} else if err == nil {
		err = writeSynced(filepath.Join(dest, seal.KeyFile), key)
	}
	// A rotation that was killed may have left the database's key under this name.
	if next, absent := os.ReadFile(filepath.Join(dataDir, seal.NextKeyFile)); err == nil && absent == nil {
		err = writeSynced(filepath.Join(dest, seal.NextKeyFile), next)
	}
	if err != nil {
		return fmt.Errorf("the backup lacks its master key: %w", err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Backed up to %s. %s\n", dest, note)
	return nil
}

func writeSynced(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}

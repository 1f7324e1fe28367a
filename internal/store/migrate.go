package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/pressly/goose/v3"
)

// A released migration is never edited: a change to the schema is a new file.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

const versionsTable = "schema_versions"

func migrate(ctx context.Context, db *sql.DB, engine goose.Dialect, dialect *strings.Replacer, options ...goose.ProviderOption) error {
	migrations, err := readMigrations(dialect)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(engine, db, nil, append(options,
		goose.WithGoMigrations(migrations...), goose.WithTableName(versionsTable), goose.WithDisableGlobalRegistry(true))...)
	if err != nil {
		return err
	}
	// Unlike Up, this takes the lock before it creates the table of versions.
	stored, err := provider.GetDBVersion(ctx)
	if err != nil {
		return fmt.Errorf("read the schema version: %w", err)
	}
	known := migrations[len(migrations)-1].Version
	if stored > known {
		return fmt.Errorf("this database was written by a newer wophost (schema %d; this build knows %d): upgrade wophost", stored, known)
	}
	if stored < known {
		if _, err := provider.Up(ctx); err != nil {
			return fmt.Errorf("migrate the schema: %w", err)
		}
	}
	return nil
}

func readMigrations(dialect *strings.Replacer) ([]*goose.Migration, error) {
	names, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	var migrations []*goose.Migration
	for _, name := range names {
		version, err := goose.NumericComponent(name)
		if err != nil {
			return nil, err
		}
		script, err := migrationFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		migrations = append(migrations, goose.NewGoMigration(version, &goose.GoFunc{
			RunTx: func(ctx context.Context, tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, dialect.Replace(string(script)))
				return err
			},
		}, nil))
	}
	return migrations, nil
}

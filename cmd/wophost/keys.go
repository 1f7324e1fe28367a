package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/interrupt"
)

// onData makes cmd work on the database itself, whether or not a server is
// running. check comes first, so that a mistake does not create a database.
func onData(cmd *cobra.Command, check func(host.Storage) error, run func(cmd *cobra.Command, args []string, data host.Data) error) *cobra.Command {
	var storage host.Storage
	storageFlags(cmd.Flags(), &storage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := check(storage); err != nil {
			return err
		}
		data, err := storage.Open(cmd.Context())
		if err != nil {
			return err
		}
		return errors.Join(run(cmd, args, data), data.DB.Close())
	}
	return cmd
}

// mustExist is for a command that would seem to succeed on a new, empty store.
func mustExist(storage host.Storage) error {
	if storage.IsNew() {
		return fmt.Errorf("there is no database in %s; give the server's --data-dir or --database-url", storage.DataDir)
	}
	return nil
}

func require(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(flag))
	}
}

func tenantFlag(cmd *cobra.Command) *string {
	tenant := cmd.Flags().String("tenant", "", "the tenant (required)")
	require(cmd, "tenant")
	return tenant
}

func everyScope() (names []string) {
	for _, scope := range auth.AllScopes() {
		names = append(names, string(scope))
	}
	return names
}

func keysCommand() *cobra.Command {
	return group("keys", "Create, list and revoke API keys", keysCreateCommand(), keysListCommand(), keysRevokeCommand())
}

func keysCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Make an API key and print it, once",
		Example: "  wophost keys create --tenant acme --subject ana --admin\n" +
			"  wophost keys create --tenant acme --subject ci --service --scopes runs:create,runs:read",
		Args: cobra.NoArgs,
	}
	var request auth.KeyRequest
	tenant := tenantFlag(cmd)
	cmd.Flags().StringVar(&request.Subject, "subject", "", "the person or program that the key stands for (required)")
	cmd.Flags().StringSliceVar(&request.Scopes, "scopes", nil, "`scopes` to give (default: the protocol's, without admin and workflows:write)")
	cmd.Flags().BoolVar(&request.Service, "service", false, "make a machine's key, which can never vote")
	admin := cmd.Flags().Bool("admin", false, "give every scope, admin included")
	require(cmd, "subject")
	cmd.MarkFlagsMutuallyExclusive("admin", "scopes")
	complete(cmd, "scopes", everyScope()...)
	check := func(host.Storage) error {
		if *admin {
			request.Scopes = everyScope()
		}
		_, err := request.Check(*tenant)
		return err
	}
	return onData(cmd, check, func(cmd *cobra.Command, _ []string, data host.Data) error {
		key, err := data.Keys.Create(cmd.Context(), auth.Operator(*tenant), request, nil)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), key.Secret)
		return err
	})
}

func keysListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List a tenant's keys", Example: "  wophost keys list --tenant acme", Args: cobra.NoArgs}
	tenant := tenantFlag(cmd)
	jsonFlag(cmd)
	return onData(cmd, mustExist, func(cmd *cobra.Command, _ []string, data host.Data) error {
		var keys []auth.Key
		for cursor, more := "", true; more; more = cursor != "" {
			page, err := data.Keys.List(cmd.Context(), *tenant, cursor, auth.MaxPageSize)
			if err != nil {
				return err
			}
			keys, cursor = append(keys, page.Keys...), page.NextCursor
		}
		return showList(cmd, keys, "No keys. Make one with: wophost keys create", []column{
			{"ID", "keyId"}, {"SUBJECT", "subject"}, {"SERVICE", "service"}, {"CREATED", "createdAt"}, {"REVOKED", "revokedAt"}, {"SCOPES", "scopes"},
		})
	})
}

func keysRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke ID",
		Short:   "Revoke a key, from its very next request",
		Example: "  wophost keys revoke --tenant acme \"$KEY_ID\"",
		Args:    namedArgs,
	}
	tenant := tenantFlag(cmd)
	return onData(cmd, mustExist, func(cmd *cobra.Command, args []string, data host.Data) error {
		if _, err := data.Keys.Revoke(cmd.Context(), auth.Operator(*tenant), args[0], nil); err != nil {
			return err
		}
		cmd.PrintErrln("Revoked.")
		return nil
	})
}

func rotateTokenKeyCommand() *cobra.Command {
	return onData(&cobra.Command{
		Use:     "rotate-token-key",
		Short:   "Sign resolve tokens with a new key; those already sent stay valid",
		Example: "  wophost rotate-token-key --data-dir /var/lib/wophost",
		Args:    cobra.NoArgs,
	}, mustExist, func(cmd *cobra.Command, _ []string, data host.Data) error {
		kid, err := interrupt.RotateTokenKey(cmd.Context(), data.DB, data.Key)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Every host now signs with the key %s. Tokens already sent stay valid until they expire.\n", kid)
		}
		return err
	})
}

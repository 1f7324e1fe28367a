package main

import (
	"cmp"
	"io"
	"net/http"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/secrets"
)

func secretsCommand() *cobra.Command {
	fields := []column{{"Name", "name"}, {"Hosts", "hosts"}, {"Updated", "updatedAt"}}
	set := define("set NAME", "Store a secret, read from standard input", "wophost secrets set PAYMENTS_TOKEN --host api.payments.example < token.txt")
	hosts := set.Flags().StringSlice("host", nil, "the only `hosts` that it may be sent to; plain http needs an origin (required)")
	require(set, "host")
	calling(set, fields, func(args []string) (client.Request, error) {
		value, err := readSecret(set)
		return client.Request{Method: http.MethodPut, Path: client.Path("admin", "secrets", args[0]), Body: secrets.PutRequest{Value: value, Hosts: *hosts}}, err
	})
	list := listing{path: "/admin/secrets", member: "secrets", whenEmpty: "No secrets. Store one with: wophost secrets set NAME --host HOST", columns: headings(fields)}.
		command("List secrets, without their values", "wophost secrets list")
	remove := calling(define("delete NAME", "Remove a secret", "wophost secrets delete PAYMENTS_TOKEN"), nil, to(http.MethodDelete, "/admin/secrets/%s"))
	return group("secrets", "Manage the secrets that workflows send", set, list, remove)
}

// readSecret reads UTF-16 too, as Windows PowerShell writes it. The host trims the value.
func readSecret(cmd *cobra.Command) (string, error) {
	type result struct {
		value []byte
		err   error
	}
	read := func() ([]byte, error) { return io.ReadAll(cmd.InOrStdin()) }
	if isTerminal(cmd.InOrStdin()) {
		terminal := int(os.Stdin.Fd())
		echoing, err := term.GetState(terminal)
		if err != nil {
			return "", err
		}
		defer func() { _ = term.Restore(terminal, echoing) }()
		cmd.PrintErr("Value (not shown): ")
		defer cmd.PrintErrln()
		read = func() ([]byte, error) { return term.ReadPassword(terminal) }
	}
	// Ctrl-C ends the context, not the read.
	done := make(chan result, 1)
	go func() {
		value, err := read()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), r.value)
		return string(text), cmp.Or(r.err, err)
	case <-cmd.Context().Done():
		return "", cmd.Context().Err()
	}
}

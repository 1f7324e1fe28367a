package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wophost/wophost/internal/mail"
)

func mailFlags(f *pflag.FlagSet, o *mail.Options) {
	f.StringVar(&o.URL, "smtp-url", "", "email approvers through the relay at this `URL`: smtps://user:password@host:465, or smtp://host:587 for STARTTLS")
	f.StringVar(&o.From, "smtp-from", "", "sender's email `address`")
	f.StringVar(&o.CAFile, "smtp-ca", "", "PEM `file` of the private authority that signed the relay's certificate")
	f.StringVar(&o.OAuth.TokenURL, "smtp-oauth-token-url", "", "log in to the relay by OAuth, with a token from this `URL`")
	f.StringVar(&o.OAuth.ClientID, "smtp-oauth-client-id", "", "the client that asks for that token")
	f.StringVar(&o.OAuth.ClientSecret, "smtp-oauth-client-secret", "", "that client's secret")
	f.StringVar(&o.OAuth.Scope, "smtp-oauth-scope", "", "the token's `scope` (default: Microsoft 365's)")
}

func mailCommand() *cobra.Command {
	var options mail.Options
	test := &cobra.Command{
		Use:     "test ADDRESS",
		Short:   "Send one email, and say what the relay answered",
		Long:    "Send one email, and say what the relay answered. Give it the --smtp-* settings that the server has.",
		Example: "  wophost mail test --smtp-url smtp://localhost:25 --smtp-from approvals@example.com ana@example.com",
		Args:    namedArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.URL == "" || options.From == "" {
				return usageErrorf("set --smtp-url and --smtp-from, as for the server")
			}
			sender, err := mail.New(options)
			if err != nil {
				return err
			}
			letter := mail.Letter{Opening: "wophost can send you email. Requests for your approval will come from this address."}
			if options.PublicURL != "" {
				letter.Button, letter.Link = "Open the console", strings.TrimRight(options.PublicURL, "/")+"/console"
			}
			if err := sender.Send(cmd.Context(), mail.Message{To: args[0], Subject: "A test from wophost", Letter: letter}); err != nil {
				// Otherwise a failure to connect would be explained as one to reach a wophost server.
				return exitError{exitFailure, err.Error()}
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The relay took the message for %s. If it does not arrive, look in the spam folder and the relay's log.\n", args[0])
			return nil
		},
	}
	mailFlags(test.Flags(), &options)
	test.Flags().StringVar(&options.PublicURL, "public-url", "", "base `URL` of every link")
	return group("mail", "Check the settings for email", test)
}

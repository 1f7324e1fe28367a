package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/egress"
)

func egressCommand() *cobra.Command {
	var (
		options         egress.Options
		tenant, purpose string
	)
	check := &cobra.Command{
		Use:   "check URL",
		Short: "Say whether a URL may be reached, and by which rule, without connecting",
		Long: "Say whether a URL may be reached, and by which rule. It looks the name up but does not connect.\n" +
			"Give it the --egress-* settings that the server has. It exits 1 if the URL is refused.",
		Example: "  wophost egress check https://hooks.example.com/approve\n" +
			"  wophost egress check --egress-allow '10.4.0.0/16;tenant=acme' --tenant acme https://10.4.0.7/hook",
		Args: namedArgs,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			use := egress.Use{Tenant: tenant}
			if use.Purpose, err = egress.ParsePurpose(purpose); err != nil {
				return usageErrorf("--for: %v", err)
			}
			guard, err := egress.New(options)
			if err != nil {
				return err
			}
			verdict, out := guard.Explain(cmd.Context(), use, args[0]), cmd.OutOrStdout()
			if verdict.Refusal != nil {
				fmt.Fprintf(out, "refused  %s\n  %s\n", cmp.Or(verdict.Origin, "(not a usable URL)"), verdict.Refusal.Detail)
				return exitError{code: exitFailure}
			}
			fmt.Fprintf(out, "allowed  %s\n", verdict.Origin)
			if verdict.LookupErr != nil {
				fmt.Fprintf(out, "  the name does not resolve now, and is judged again before each attempt: %v\n", verdict.LookupErr)
			}
			for _, judged := range verdict.Addresses {
				fmt.Fprintf(out, "  %s: %s\n", judged.Addr, judged.Rule)
			}
			return nil
		},
	}
	egressPolicyFlags(check.Flags(), &options)
	check.Flags().StringVar(&tenant, "tenant", "", "judge for this tenant")
	check.Flags().StringVar(&purpose, "for", string(egress.Callback), "judge for this `purpose`: callback, webhook, fetch or slack")
	complete(check, "for", "callback", "webhook", "fetch", "slack")
	return group("egress", "Examine the guard on outgoing requests", check)
}

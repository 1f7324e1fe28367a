package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/conformance"
)

func conformanceCommand() *cobra.Command {
	cmd := define("conformance", "Check any OpenWOP v2 host against the protocol; exit 1 on a failure",
		"wophost conformance --export-workflows ./conformance-workflows",
		`wophost conformance --url https://host.example.com --key "$KEY" --junit report.xml`)
	o := conformance.Options{Wait: conformance.DefaultWait, RetryWait: conformance.DefaultRetryWait}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&o.URL, "url", "", "the host's `URL`")
	f.StringVar(&o.Key, "key", "", "an API key with every protocol scope")
	f.StringVar(&o.OtherTenantKey, "other-tenant-key", "", "a key of another tenant, for the isolation checks")
	f.StringVar(&o.LowScopeKey, "low-scope-key", "", "a key of the same tenant with only runs:read, for the scope checks")
	f.StringSliceVar(&o.VoterKeys, "voter-key", nil, "`keys` of two more people in the tenant, for the quorum checks")
	address := f.String("receiver-listen", "127.0.0.1:0", "`address` of the runner's own receiver")
	f.StringVar(&o.ReceiverURL, "receiver-url", "", "`URL` at which the host reaches that receiver (default: from --receiver-listen)")
	f.StringVar(&o.Audience, "oidc-audience", conformance.DefaultAudience, "the aud that the host expects")
	f.StringVar(&o.Origin, "cors-origin", conformance.DefaultOrigin, "an `origin` that the host allows")
	f.Func("only", "run only the checks that match this `pattern`", func(text string) (err error) { o.Only, err = regexp.Compile(text); return err })
	f.Func("skip", "leave out the checks that match this `pattern`", func(text string) (err error) { o.Skip, err = regexp.Compile(text); return err })
	durationFlag(f, &o.Wait, "wait", "how long to wait for a run or a delivery")
	durationFlag(f, &o.RetryWait, "retry-wait", "how long to wait for the host's retries")
	junit := f.String("junit", "", "write a JUnit XML report to this `file`")
	jsonReport := f.String("json", "", "write a JSON report to this `file`")
	export := f.String("export-workflows", "", "only write the workflows that the checks need to this `folder`")
	// For other commands, these variables are switches.
	for _, flag := range []string{"wait", "json"} {
		ignoreEnvironment(cmd, flag)
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *export != "" {
			return conformance.ExportWorkflows(*export)
		}
		if o.URL == "" || o.Key == "" {
			return usageErrorf("give --url and --key, or set WOPHOST_URL and WOPHOST_KEY")
		}
		if o.Receiver, err = net.Listen("tcp", *address); err != nil {
			return fmt.Errorf("--receiver-listen: %w", err)
		}
		report, err := conformance.Run(cmd.Context(), o)
		if err != nil {
			return err
		}
		err = errors.Join(report.WriteText(cmd.OutOrStdout()), writeReport(*junit, report.WriteJUnit), writeReport(*jsonReport, report.WriteJSON))
		if err == nil && report.Count(conformance.Fail) > 0 {
			return exitError{code: exitFailure}
		}
		return err
	}
	return cmd
}

func writeReport(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/tenants"
)

func tenantsCommand() *cobra.Command {
	return group("tenants", "See what each tenant holds, limit it, or stop it",
		tenantsListCommand(), tenantsSuspendCommand(), tenantsResumeCommand(), tenantsCancelRunsCommand(), tenantsLimitCommand())
}

func onTenants(cmd *cobra.Command, run func(cmd *cobra.Command, args []string, service *tenants.Service) error) *cobra.Command {
	return onData(cmd, mustExist, func(cmd *cobra.Command, args []string, data host.Data) error {
		service, err := tenants.Open(cmd.Context(), data.TenantOptions())
		if err != nil {
			return err
		}
		return run(cmd, args, service)
	})
}

func tenantsListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the tenants, with their open runs, stored bytes and backlog", Example: "  wophost tenants list", Args: cobra.NoArgs,
	}
	jsonFlag(cmd)
	return onTenants(cmd, func(cmd *cobra.Command, _ []string, service *tenants.Service) error {
		all, err := service.List(cmd.Context())
		if err != nil {
			return err
		}
		if wantsJSON(cmd) {
			return showJSON(cmd.OutOrStdout(), all)
		}
		rows := make([]map[string]string, len(all))
		for i, tenant := range all {
			rows[i] = tenantRow(tenant)
		}
		return showList(cmd, rows, "No tenants. One begins with its first key: wophost keys create", []column{
			{"TENANT", "tenant"}, {"STATE", "state"}, {"OPEN RUNS", "open-runs"}, {"STORED", "stored-bytes"}, {"BACKLOG", "backlog"}, {"REASON", "reason"},
		})
	})
}

func tenantRow(tenant tenants.Tenant) map[string]string {
	row := map[string]string{"tenant": tenant.Name, "state": "active", "reason": tenant.Reason}
	if tenant.SuspendedAt != "" {
		row["state"] = "suspended"
	}
	if tenant.Cancelling {
		row["state"] += ", cancelling"
	}
	for _, resource := range tenants.Resources {
		cell := resource.Format(*tenant.Usage.Of(resource))
		if quota := *tenant.Quotas.Of(resource); quota > 0 {
			cell += " of " + resource.Format(quota)
		}
		row[string(resource)] = cell
	}
	return row
}

func tenantsSuspendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "suspend TENANT",
		Short:   "Stop a tenant's requests, runs, timers and deliveries, and keep them all",
		Example: "  wophost tenants suspend acme --reason 'a workflow is looping; call the platform team'",
		Args:    namedArgs,
	}
	reason := cmd.Flags().String("reason", "", "what the tenant's callers and approvers are told")
	return onTenants(cmd, func(cmd *cobra.Command, args []string, service *tenants.Service) error {
		if err := service.Suspend(cmd.Context(), args[0], *reason); err != nil {
			return err
		}
		cmd.PrintErrf("Suspended. Every host stops within 2 s. To undo it: wophost tenants resume %s\n", args[0])
		return nil
	})
}

func tenantsResumeCommand() *cobra.Command {
	return onTenants(&cobra.Command{
		Use: "resume TENANT", Short: "Let a suspended tenant go on", Example: "  wophost tenants resume acme", Args: namedArgs,
	}, func(cmd *cobra.Command, args []string, service *tenants.Service) error {
		if err := service.Resume(cmd.Context(), args[0]); err != nil {
			return err
		}
		cmd.PrintErrln("Resumed.")
		return nil
	})
}

func tenantsCancelRunsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel-runs TENANT",
		Short:   "Cancel every open run of a tenant, for good",
		Example: "  wophost tenants cancel-runs acme",
		Args:    namedArgs,
	}
	noWait := cmd.Flags().Bool("no-wait", false, "return at once, and leave the work to the hosts")
	return onTenants(cmd, func(cmd *cobra.Command, args []string, service *tenants.Service) error {
		order, err := service.CancelRuns(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if *noWait {
			cmd.PrintErrln("Ordered. wophost tenants list shows how far the hosts have got.")
			return nil
		}
		return followCancellation(cmd, order)
	})
}

func reportCleanup(cmd *cobra.Command, order tenants.Cancellation) error {
	owed, err := order.CleaningUp(cmd.Context())
	if err == nil && owed == 0 {
		cmd.PrintErrln("Every run has ended.")
	} else if err == nil {
		cmd.PrintErrf("Every run has stopped. Cleanup is still owed by %s, and is sent only while the tenant is not suspended.\n", plural(int(owed), "run"))
	}
	return err
}

func followCancellation(cmd *cobra.Command, order tenants.Cancellation) error {
	const checkEvery, reportEvery, giveUpAfter = 100 * time.Millisecond, 2 * time.Second, 15 * time.Second
	ctx := cmd.Context()
	var reported, progressed time.Time
	for least := int64(math.MaxInt64); ; {
		left, err := order.Left(ctx)
		switch {
		case err != nil:
			return err
		case left == 0:
			return reportCleanup(cmd, order)
		case left < least:
			least, progressed = left, time.Now()
		case time.Since(progressed) > giveUpAfter:
			return fmt.Errorf("%s left, and none has ended for %s; is a host running? The order stands, and a host carries it out when it starts",
				plural(int(left), "run"), giveUpAfter)
		}
		if time.Since(reported) > reportEvery {
			cmd.PrintErrf("Cancelling: %s left\n", plural(int(left), "run"))
			reported = time.Now()
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(checkEvery):
		}
	}
}

func tenantsLimitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "limit TENANT",
		Short: "Set a tenant's quotas, at which its new runs get 429",
		Example: "  wophost tenants limit acme --open-runs 10000 --stored-bytes 5GiB --backlog 100000\n" +
			"  wophost tenants limit acme --backlog none",
		Args: namedArgs,
	}
	quotas := map[tenants.Resource]int64{}
	for resource, usage := range map[tenants.Resource]string{
		tenants.OpenRuns:    "most runs that have not ended, as a `number` or none",
		tenants.StoredBytes: "most stored, as a `size` such as 500MB or 5GiB, or none",
		tenants.Backlog:     "most deliveries that wait to be made, as a `number` or none",
	} {
		cmd.Flags().Func(string(resource), usage, func(text string) (err error) {
			quotas[resource], err = parseQuota(resource, text)
			return err
		})
	}
	cmd.MarkFlagsOneRequired(string(tenants.OpenRuns), string(tenants.StoredBytes), string(tenants.Backlog))
	return onTenants(cmd, func(cmd *cobra.Command, args []string, service *tenants.Service) error {
		now, err := service.Limit(cmd.Context(), args[0], quotas)
		if err != nil {
			return err
		}
		for _, resource := range tenants.Resources {
			text := "none"
			if quota := *now.Of(resource); quota > 0 {
				text = resource.Format(quota)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", resource, text)
		}
		return nil
	})
}

// parseQuota refuses 0, which some would mean as "nothing" and others as "no limit".
func parseQuota(resource tenants.Resource, text string) (int64, error) {
	if strings.EqualFold(text, "none") {
		return 0, nil
	}
	amount, err := strconv.ParseUint(text, 10, 63)
	want := "want a whole number in plain digits, or none"
	if resource == tenants.StoredBytes {
		amount, err = humanize.ParseBytes(text)
		want = "want a size such as 500MB or 1.5GiB, or none"
	}
	switch {
	// The library would read 1,5GB as 15GB.
	case err != nil || amount > math.MaxInt64 || strings.Contains(text, ","):
		return 0, errors.New(want)
	case amount == 0:
		return 0, errors.New("write none to lift the quota, or use wophost tenants suspend to allow nothing")
	}
	return int64(amount), nil
}

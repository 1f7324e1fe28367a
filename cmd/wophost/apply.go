package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/apply"
	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
)

func applyCommand() *cobra.Command {
	cmd := define("apply DIR", "Make the tenant's workflows, approvers, endpoints and OAuth providers match a folder",
		"wophost apply ./config --dry-run", "wophost apply ./config --prune")
	cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	dryRun := cmd.Flags().Bool("dry-run", false, "print the changes, and make none")
	prune := cmd.Flags().Bool("prune", false, "also delete what the folder lacks, of the kinds that it has")
	ignoreEnvironment(cmd, "prune")
	return remote(cmd, func(cmd *cobra.Command, args []string, c *client.Client) error {
		folder, err := apply.Read(args[0], nodes.NewCatalog(fetch.Type(fetch.Options{})))
		if err != nil {
			cmd.PrintErrln(printableLines(err.Error()))
			return exitError{exitFailure, "nothing was changed"}
		}
		for _, wf := range folder.Workflows {
			for _, line := range wf.WarningLines() {
				cmd.PrintErrln(printable(line))
			}
		}
		plan, err := folder.Plan(cmd.Context(), c, *prune)
		if err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
		report := applyReport{DryRun: *dryRun, Unchanged: plan.Unchanged}
		done := func(change apply.Change) {
			if report.Changes = append(report.Changes, change); !wantsJSON(cmd) {
				fmt.Fprintln(cmd.OutOrStdout(), printable(describeChange(change)))
			}
		}
		if *dryRun {
			for _, change := range plan.Changes {
				done(change)
			}
		} else if err = plan.Apply(cmd.Context(), done); err != nil {
			err = fmt.Errorf("%w\nThe changes that are listed were made; apply again for the rest", err)
		}
		if wantsJSON(cmd) {
			return errors.Join(err, showJSON(cmd.OutOrStdout(), report))
		} else if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), report)
		}
		return err
	})
}

type applyReport struct {
	DryRun    bool           `json:"dryRun"`
	Changes   []apply.Change `json:"changes"`
	Unchanged int            `json:"unchanged"`
}

func (r applyReport) String() string {
	count := map[apply.Action]int{}
	for _, change := range r.Changes {
		count[change.Action]++
	}
	format := "%d created, %d updated, %d deleted, %d unchanged."
	if r.DryRun {
		format = "Dry run: %d to create, %d to update, %d to delete, %d unchanged."
	}
	summary := fmt.Sprintf(format, count[apply.Create], count[apply.Update], count[apply.Delete], r.Unchanged)
	if kept := count[apply.Keep]; kept > 0 {
		summary += fmt.Sprintf(" --prune deletes the %d that the folder lacks.", kept)
	}
	return summary
}

func describeChange(change apply.Change) string {
	line := fmt.Sprintf("%-6s  %-8s  %s", change.Action, change.Kind, change.Name)
	if detail := strings.Join(change.Differs, ", ") + change.Note; detail != "" {
		line += " (" + detail + ")"
	}
	return line
}

package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/runs"
)

func runsWhyCommand() *cobra.Command {
	cmd := define("why RUN", "Say what a run and its children wait for, and what is wrong", `wophost runs why "$RUN"`)
	return remote(cmd, func(cmd *cobra.Command, args []string, c *client.Client) error {
		var answer runs.Waits
		if err := c.Get(cmd.Context(), client.Path("admin", "runs", args[0], "waits"), &answer); err != nil {
			return err
		}
		if wantsJSON(cmd) {
			return showJSON(cmd.OutOrStdout(), answer)
		}
		return showWaits(cmd.OutOrStdout(), answer)
	})
}

func showWaits(out io.Writer, answer runs.Waits) error {
	if len(answer.Waits) == 0 {
		_, err := fmt.Fprintf(out, "The run has ended as %s. See: wophost runs get %s\n", printable(string(answer.Status)), answer.RunID)
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	detail := func(label, text string) {
		if text != "" {
			fmt.Fprintf(table, "  %s:\t%s\n", label, printable(text))
		}
	}
	for _, wait := range answer.Waits {
		place := wait.WorkflowID
		if wait.NodeID != "" {
			place += "/" + wait.NodeID
		}
		fmt.Fprintln(table, printable(place+" waits for "+wait.Message))
		if wait.RunID != answer.RunID {
			detail("Child run", wait.RunID.String())
		}
		detail("Until", wait.Until)
		detail("Problem", wait.Problem)
		detail("To do", wait.Hint)
	}
	if answer.Truncated {
		fmt.Fprintf(table, "These are the first %d.\n", len(answer.Waits))
	}
	return table.Flush()
}

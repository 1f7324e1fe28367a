// Command wophost hosts OpenWOP v2 workflow runs, and is the client of such a host.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for an orderly end; a second one kills.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, rootCommand()))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "wophost",
		Short: "Host OpenWOP workflow runs that stop for a person's decision",
		Long: "wophost hosts OpenWOP v2 workflow runs, stops them for a person's decision, and tells that person safely.\n\n" +
			"Each flag is also WOPHOST_<FLAG> in the environment: --data-dir is WOPHOST_DATA_DIR.",
		Example:           "  wophost demo\n  wophost serve --workflows ./workflows",
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.AddGroup(&cobra.Group{ID: "host", Title: "Running a host:"}, &cobra.Group{ID: "client", Title: "Using a host (set WOPHOST_URL and WOPHOST_KEY):"})
	for group, commands := range map[string][]*cobra.Command{
		"host":   {demoCommand(), serveCommand(), keysCommand(), tenantsCommand(), backupCommand(), moveCommand(), rotateMasterKeyCommand(), rotateTokenKeyCommand(), egressCommand(), mailCommand()},
		"client": {runsCommand(), approvalsCommand(), auditCommand(), approversCommand(), workflowsCommand(), schedulesCommand(), applyCommand(), secretsCommand(), oauthCommand(), hooksCommand(), slackCommand(), webhooksCommand(), deliveriesCommand(), listenCommand(), mcpCommand()},
		"":       {conformanceCommand(), versionCommand()},
	} {
		for _, command := range commands {
			command.GroupID = group
			root.AddCommand(command)
		}
	}
	return root
}

// group is a command that only holds others. Without a RunE, cobra would answer
// a misspelt subcommand with help and the exit code 0.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs, Example: commands[0].Example,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	parent.AddCommand(commands...)
	return parent
}

// The exit codes, which docs/cli.md lists.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitRejected    = 3
	exitTimedOut    = 4
	exitUnreachable = 5
	exitCancelled   = 6
	exitNotAsAsked  = 7
	exitInterrupted = 130
)

// exitError ends the program with a code of its own. Without a message, the command has said all there is.
type exitError struct {
	code    int
	message string
}

func (e exitError) Error() string { return e.message }

func usageErrorf(format string, args ...any) error {
	return exitError{exitUsage, fmt.Sprintf(format, args...)}
}

func execute(ctx context.Context, root *cobra.Command) int {
	started := false
	markStart(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exit, coded := errors.AsType[exitError](err)
	switch {
	case !started:
		// cobra indents its suggestions with tabs, which would be spelled out below.
		exit = exitError{exitUsage, strings.ReplaceAll(suggestNested(cmd, err.Error()), "\t", "  ")}
	case !coded && ctx.Err() != nil && errors.Is(err, context.Canceled):
		exit = exitError{exitInterrupted, "interrupted"}
	case !coded:
		exit = explain(err)
	}
	if exit.message != "" {
		cmd.PrintErrln("wophost:", printableLines(exit.message))
	}
	if exit.code == exitUsage {
		cmd.PrintErrf("Try '%s --help'.\n", cmd.CommandPath())
	}
	return exit.code
}

// suggestNested is for a command that was typed without its group, as validate for workflows validate. cobra looks only one level down.
func suggestNested(cmd *cobra.Command, message string) string {
	var typed, paths string
	if _, err := fmt.Sscanf(message, "unknown command %q", &typed); err != nil {
		return message
	}
	for _, parent := range cmd.Commands() {
		for _, sub := range parent.Commands() {
			if sub.Name() == typed {
				paths += "\t" + sub.CommandPath() + "\n"
			}
		}
	}
	const heading = "\n\nDid you mean this?\n"
	if paths == "" {
		return message
	}
	unknown, nearby, _ := strings.Cut(message, heading)
	return unknown + heading + paths + nearby
}

// markStart tells cobra's own errors, which are all about usage, from a command's.
func markStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		markStart(sub, started)
	}
}

const noEnvironment = "no-environment"

// ignoreEnvironment is for a flag whose variable means something else.
func ignoreEnvironment(cmd *cobra.Command, flag string) {
	cobra.CheckErr(cmd.Flags().SetAnnotation(flag, noEnvironment, []string{"true"}))
}

func variableOf(flag string) string {
	return "WOPHOST_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readEnvironment sets each flag that the command line left alone.
func readEnvironment(flags *pflag.FlagSet) (problems error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		_, excluded := flag.Annotations[noEnvironment]
		_, cobrasOwn := flag.Annotations[cobra.FlagSetByCobraAnnotation]
		value := os.Getenv(variableOf(flag.Name))
		if flag.Changed || excluded || cobrasOwn || value == "" {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			problems = errors.Join(problems, fmt.Errorf("%s: %w", variableOf(flag.Name), err))
		}
	})
	return problems
}

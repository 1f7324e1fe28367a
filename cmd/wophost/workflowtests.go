package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/testrunner"
	"github.com/wophost/wophost/internal/workflow"
)

// shownTimeline is how much of a failed case's timeline is printed without --verbose.
const shownTimeline = 30

func testWorkflowsCommand() *cobra.Command {
	cmd := define("test PATH...", "Run test files, or the *.test.yaml in folders, on a virtual clock; needs no host",
		"wophost workflows test invoice.test.yaml", "wophost workflows test ./workflows --all-edges")
	filter := cmd.Flags().String("case", "", "run only the cases whose name contains this")
	verbose := cmd.Flags().BoolP("verbose", "v", false, "print all that happened in each case")
	allEdges := cmd.Flags().Bool("all-edges", false, "fail if there is an edge that no case took")
	ignoreEnvironment(cmd, "case")
	jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		files, err := loadTests(cmd, paths)
		if err != nil {
			return err
		}
		var results []testrunner.Result
		var coverage testrunner.Coverage
		for _, file := range files {
			more, err := file.Run(cmd.Context(), *filter, &coverage)
			if err != nil {
				return err
			}
			results = append(results, more...)
		}
		if len(results) == 0 {
			return fmt.Errorf("no case has %q in its name", *filter)
		}
		failed := len(slices.DeleteFunc(slices.Clone(results), func(r testrunner.Result) bool { return r.Passed }))
		missed := slices.DeleteFunc(slices.Clone(coverage.Edges), func(e *testrunner.Edge) bool { return e.Taken })
		if out := cmd.OutOrStdout(); wantsJSON(cmd) {
			err = showJSON(out, map[string]any{"cases": results, "edges": coverage.Edges})
		} else {
			showTestResults(out, results, *verbose)
			showMissedEdges(out, missed)
			fmt.Fprintf(out, "\n%d passed, %d failed; %d of %s taken\n", len(results)-failed, failed, len(coverage.Edges)-len(missed), plural(len(coverage.Edges), "edge"))
		}
		if err == nil && (failed > 0 || *allEdges && len(missed) > 0) {
			return exitError{code: exitFailure}
		}
		return err
	}
	return cmd
}

// loadTests prints problems bare, as loadWorkflows does. One broken file stops them all.
func loadTests(cmd *cobra.Command, paths []string) (files []*testrunner.File, err error) {
	var problems, loaded []string
	for _, path := range paths {
		names, err := workflow.TestFiles(path)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if slices.Contains(loaded, name) {
				continue
			}
			loaded = append(loaded, name)
			if file, err := testrunner.Load(name); err == nil {
				files = append(files, file)
			} else if !slices.Contains(problems, err.Error()) {
				problems = append(problems, err.Error())
			}
		}
	}
	if len(problems) > 0 {
		cmd.PrintErrln(printableLines(strings.Join(problems, "\n")))
		return nil, exitError{code: exitFailure}
	}
	if len(files) == 0 {
		return nil, errors.New("there is no test in " + strings.Join(paths, ", ") + "; the cases for NAME.yaml go beside it, in NAME.test.yaml")
	}
	return files, nil
}

func showTestResults(out io.Writer, results []testrunner.Result, verbose bool) {
	for i, result := range results {
		if i == 0 || results[i-1].File != result.File {
			fmt.Fprintln(out, printable(result.File))
		}
		timeline := result.Timeline
		if result.Passed {
			fmt.Fprintln(out, "  ok    "+printable(result.Name))
		} else {
			fmt.Fprintln(out, "  FAIL  "+printable(result.Name))
			differences := &workflow.InvalidError{File: result.File, Problems: result.Problems}
			fmt.Fprintln(out, printableLines(differences.Error()))
		}
		if !verbose && result.Passed {
			continue
		}
		if earlier := len(timeline) - shownTimeline; !verbose && earlier > 0 {
			timeline = append([]string{fmt.Sprintf("(--verbose shows %s before these)", plural(earlier, "line"))}, timeline[earlier:]...)
		}
		for _, line := range timeline {
			fmt.Fprintln(out, "        "+printable(line))
		}
	}
}

func showMissedEdges(out io.Writer, missed []*testrunner.Edge) {
	if len(missed) > 0 {
		fmt.Fprintln(out, "\nNo case took:")
	}
	for _, e := range missed {
		line := fmt.Sprintf("  %s: %s -> %s", e.File, e.From, e.To)
		if e.When != "" {
			line += " (" + e.When + ")"
		}
		fmt.Fprintln(out, printable(line))
	}
}

package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestEveryCommandIsInTheManualAndHasAnExampleThatParses(t *testing.T) {
	page := readPage(t, "cli.md")
	words := regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !cmd.HasSubCommands() && !strings.Contains(page, "`"+cmd.CommandPath()+"`") {
			t.Errorf("docs/cli.md lacks %s", cmd.CommandPath())
		}
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for example := range strings.Lines(cmd.Example) {
			line := regexp.MustCompile(" [<>] ").Split(example, 2)[0]
			if err := parse(words.FindAllString(line, -1)[1:]); err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(rootCommand())
}

func parse(args []string) error {
	cmd, rest, err := rootCommand().Find(args)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	if err := cmd.ValidateArgs(cmd.Flags().Args()); err != nil {
		return err
	}
	return cmd.ValidateRequiredFlags()
}

func TestACommandWithoutItsGroupIsSuggested(t *testing.T) {
	for typed, want := range map[string]string{"validate": "Did you mean this?\n  wophost workflows validate\n", "list": "  wophost workflows list\n  listen\n"} {
		var said strings.Builder
		root := rootCommand()
		root.SetArgs([]string{typed, "refund.yaml"})
		root.SetErr(&said)
		if code := execute(t.Context(), root); code != exitUsage || !strings.Contains(said.String(), want) {
			t.Errorf("%s: got %d and %q", typed, code, said.String())
		}
	}
}

func TestAFlagWinsOverItsVariable(t *testing.T) {
	t.Setenv("WOPHOST_EGRESS_DENY", "a.example,b.example")
	t.Setenv("WOPHOST_EGRESS_ALLOW", "c.example")
	cmd := serveCommand()
	if err := cmd.ParseFlags([]string{"--egress-allow", "d.example"}); err != nil {
		t.Fatal(err)
	}
	if err := readEnvironment(cmd.Flags()); err != nil {
		t.Fatal(err)
	}
	if got := cmd.Flag("egress-deny").Value.String() + cmd.Flag("egress-allow").Value.String(); got != `["a.example,b.example"][d.example]` {
		t.Errorf("got %s", got)
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "1500ms": 1500 * time.Millisecond, "10m": 10 * time.Minute, "1h30m": 90 * time.Minute, "90d": 2160 * time.Hour} {
		var d, again duration
		if d.Set(text) != nil || again.Set(d.String()) != nil || d != duration(want) || again != d {
			t.Errorf("%s is read as %s, and that as %s", text, &d, &again)
		}
	}
	for _, text := range []string{"", "5", "-1s", "d", "1.5d", "999999d"} {
		if new(duration).Set(text) == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

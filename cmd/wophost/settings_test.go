package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/wophost/wophost/internal/host"
)

var rewriteSettings = flag.Bool("rewrite-settings", false, "write the tables of docs/settings.md")

func TestSettingsPageMatchesTheFlags(t *testing.T) {
	page := readPage(t, "settings.md")
	want := page
	for _, section := range settingSections {
		flags := pflag.NewFlagSet(section.heading, pflag.PanicOnError)
		flags.SortFlags = false
		section.declare(flags, &settings{Config: host.Defaults()})
		want = withTable(want, section.heading, tableOf(flags))
	}
	if *rewriteSettings {
		if err := os.WriteFile("../../docs/settings.md", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if page != want {
		t.Error("docs/settings.md is out of date; run: make settings")
	}
	rows, declared := strings.Count(want, "\n| `--"), 0
	serveCommand().Flags().VisitAll(func(*pflag.Flag) { declared++ })
	if rows != declared {
		t.Errorf("the page lists %d flags and serve has %d; declare each in one of settingSections", rows, declared)
	}
}

// withTable replaces the first table under a heading and keeps the prose around it.
func withTable(page, heading, table string) string {
	place := regexp.MustCompile(`(?m)^## ` + regexp.QuoteMeta(heading) + `\n(?:(?:[^|#\n].*)?\n)*((?:\|.*\n)+)`).FindStringSubmatchIndex(page)
	if place == nil {
		return page + "\n## " + heading + "\n\n" + table
	}
	return page[:place[2]] + table + page[place[3]:]
}

// Flags, variables, URLs, paths and patterns in a flag's help are set as code.
var codeInHelp = regexp.MustCompile(`--[a-z-]*[a-z]|\b[A-Z]+_[A-Z_]+|[a-z]+://[^\s,;]+|\B/[a-z]+|\*\.[a-z]+|\b[a-z]+=[a-z.]*[a-z]`)

func tableOf(flags *pflag.FlagSet) string {
	var table strings.Builder
	table.WriteString("| Flag | Default | Meaning |\n|---|---|---|\n")
	flags.VisitAll(func(flag *pflag.Flag) {
		value := "`" + strings.ToLower(strings.Trim(flag.DefValue, "[]")) + "` "
		if value == "`` " || value == "`0` " {
			value = ""
		}
		_, help := pflag.UnquoteUsage(flag)
		help = strings.ReplaceAll(codeInHelp.ReplaceAllString(help, "`$0`"), "|", `\|`)
		fmt.Fprintf(&table, "| `--%s` | %s| %s |\n", flag.Name, value, strings.ToUpper(help[:1])+help[1:])
	})
	return table.String()
}

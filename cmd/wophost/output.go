package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/wophost/wophost/internal/rawjson"
)

// column shows the member at a dotted path.
type column struct{ heading, path string }

func jsonFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("json", false, "print JSON, for scripts")
}

func wantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool("json")
	return wanted
}

func complete(cmd *cobra.Command, flag string, choices ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

func showJSON(out io.Writer, value any) error {
	text, err := json.Marshal(value, jsontext.WithIndent("  "))
	if err == nil {
		_, err = fmt.Fprintln(out, printableLines(string(text)))
	}
	return err
}

// showList prints a table, or an array under --json.
func showList[T any](cmd *cobra.Command, items []T, whenEmpty string, columns []column) error {
	if wantsJSON(cmd) {
		return showJSON(cmd.OutOrStdout(), items)
	}
	if len(items) == 0 {
		cmd.PrintErrln(whenEmpty)
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	row := func(cell func(column) string) {
		cells := make([]string, len(columns))
		for i, c := range columns {
			cells[i] = cmp.Or(cell(c), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row(func(c column) string { return c.heading })
	for _, item := range items {
		value, err := json.Marshal(item)
		if err != nil {
			return err
		}
		text := textsOf(value)
		row(func(c column) string { return text(c.path) })
	}
	return table.Flush()
}

// showOne prints each member that is present on a line, or the object under --json.
func showOne(cmd *cobra.Command, value jsontext.Value, fields []column) error {
	if wantsJSON(cmd) {
		return showJSON(cmd.OutOrStdout(), value)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	textAt := textsOf(value)
	for _, field := range fields {
		if text := textAt(field.path); text != "" {
			fmt.Fprintf(table, "%s:\t%s\n", field.heading, text)
		}
	}
	return table.Flush()
}

func memberAt(value jsontext.Value, path string) jsontext.Value {
	return rawjson.At(value, strings.Split(path, ".")...)
}

// textsOf is textAt for many paths into one object, which it splits only once.
func textsOf(object jsontext.Value) func(path string) string {
	members := maps.Collect(rawjson.Members(object))
	return func(path string) string {
		names := strings.Split(path, ".")
		return textOf(rawjson.At(members[names[0]], names[1:]...))
	}
}

// textAt gives a member as one safe line: a string bare, strings with commas, anything else as JSON.
func textAt(value jsontext.Value, path string) string { return textOf(memberAt(value, path)) }

func textOf(value jsontext.Value) string {
	var text string
	var texts []string
	switch {
	case len(value) == 0, string(value) == "{}", string(value) == "null":
	case value.Kind() == '"' && json.Unmarshal(value, &text) == nil:
	case value.Kind() == '[' && json.Unmarshal(value, &texts) == nil:
		text = strings.Join(texts, ",")
	default:
		text = string(value)
	}
	return printable(text)
}

// printable spells out the characters with which users' text could drive a
// terminal or disguise itself. Its escapes are JSON's, so JSON stays valid.
func printable(text string) string {
	var safe strings.Builder
	done := 0
	for i, r := range text {
		if (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&safe, `%s\u%04x`, text[done:i], r)
			done = i + utf8.RuneLen(r)
		}
	}
	return strings.ToValidUTF8(safe.String()+text[done:], "\uFFFD")
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func shellQuote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}

func itemsAt(value jsontext.Value, path string) []jsontext.Value {
	return slices.Collect(rawjson.Items(memberAt(value, path)))
}

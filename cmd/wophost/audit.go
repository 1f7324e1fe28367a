package main

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/client"
)

// searchFilters are the flags of every list that can be searched.
var searchFilters = []filter{
	{"search", "q", "only those that have all of these `words`, in any case", nil},
	{"from", "from", "only from this `time` on: 2027-01-31, 2027-01-31T09:00:00Z, or an age such as 12h or 7d", nil},
	{"to", "to", "only before this `time`; a date includes that day, in UTC", nil},
}

func auditCommand() *cobra.Command {
	list := listing{
		path: "/admin/audit", member: "entries", whenEmpty: "Nothing is recorded.", filters: searchFilters,
		columns: []column{{"SEQ", "seq"}, {"AT", "at"}, {"ACTOR", "actor"}, {"ACTION", "action"}, {"TITLE", "title"}, {"DETAIL", "detail"}},
	}.command("List who did what, newest first", "wophost audit list --search 'order 1042'")
	return group("audit", "Search, export and verify the audit log", list, auditExportCommand(), auditVerifyCommand())
}

func auditVerifyCommand() *cobra.Command {
	cmd := define("verify", "Check the audit log, and that what was voted on is unaltered; exit 1 if not", "wophost audit verify")
	return remote(cmd, func(cmd *cobra.Command, _ []string, c *client.Client) error {
		// In parts, so that no request outlasts a timeout however long the log is.
		const part = 10 * audit.CheckpointEntries
		whole := audit.Result{ChainValid: true, CheckpointsValid: true}
		for from := int64(0); ; from += part {
			var result audit.Result
			// Each part starts at the last entry of the one before, so that the link between them is checked.
			query := url.Values{"fromSeq": {strconv.FormatInt(from, 10)}, "toSeq": {strconv.FormatInt(from+part, 10)}}
			if err := c.Call(cmd.Context(), client.Request{Method: http.MethodGet, Path: "/audit/verify", Query: query}, &result); err != nil {
				return err
			}
			whole.ToSeq, whole.ChainValid, whole.CheckpointsValid = result.ToSeq, whole.ChainValid && result.ChainValid, whole.CheckpointsValid && result.CheckpointsValid
			whole.Checkpoints = slices.Compact(append(whole.Checkpoints, result.Checkpoints...))
			for _, anomaly := range result.Anomalies {
				if !slices.ContainsFunc(whole.Anomalies, func(a audit.Anomaly) bool { return a.AtSeq == anomaly.AtSeq && a.Kind == anomaly.Kind }) {
					whole.Anomalies = append(whole.Anomalies, anomaly)
				}
			}
			if result.ToSeq < from+part {
				return showVerdict(cmd, whole)
			}
		}
	})
}

func showVerdict(cmd *cobra.Command, verdict audit.Result) (err error) {
	switch {
	case wantsJSON(cmd):
		err = showJSON(cmd.OutOrStdout(), verdict)
	case verdict.ChainValid:
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "The audit log is intact up to entry %d, with %s.\n", verdict.ToSeq, plural(len(verdict.Checkpoints), "signed checkpoint"))
	default:
		err = showList(cmd, verdict.Anomalies, "", []column{{"ENTRY", "atSeq"}, {"KIND", "kind"}, {"DETAIL", "detail"}})
	}
	if err == nil && !verdict.ChainValid {
		return exitError{exitFailure, "the audit log, or something that it vouches for, has been tampered with"}
	}
	return err
}

var exportColumns = []string{
	"seq", "at", "actor", "action", "title", "detail", "target", "surface", "revision", "digest",
	"editedTitle", "editedDigest", "events", "eventsDigest", "tenant", "prevHash",
}

func auditExportCommand() *cobra.Command {
	cmd := define("export", "Write audit entries as CSV or JSON Lines, oldest first",
		"wophost audit export --from 2027-01-01 --to 2027-03-31 > q1.csv", "wophost audit export --format jsonl > audit.jsonl")
	format := cmd.Flags().String("format", "csv", "csv, or jsonl for the entries as they are hashed")
	complete(cmd, "format", "csv", "jsonl")
	for _, f := range searchFilters {
		cmd.Flags().String(f.flag, "", f.usage)
	}
	return remote(cmd, func(cmd *cobra.Command, _ []string, c *client.Client) error {
		if *format != "csv" && *format != "jsonl" {
			return usageErrorf("--format is csv or jsonl, not %q", *format)
		}
		if err := refuseEmpty(cmd, "search", "from", "to"); err != nil {
			return err
		}
		query := url.Values{"limit": {strconv.Itoa(audit.MaxPageSize)}}
		for _, f := range searchFilters {
			if value := cmd.Flag(f.flag).Value.String(); value != "" {
				query.Set(f.parameter, value)
			}
		}
		return export(cmd, c, query, *format == "csv" && !wantsJSON(cmd))
	})
}

// export spools the pages, which come newest first, so that it takes little
// memory and writes nothing unless it has them all.
func export(cmd *cobra.Command, c *client.Client, query url.Values, asCSV bool) error {
	spool, err := os.CreateTemp("", "wophost-audit-")
	if err != nil {
		return err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	var parts []*io.SectionReader
	var spooled int64
	for more := true; more; {
		var page struct {
			Entries    []jsontext.Value `json:"entries"`
			NextCursor string           `json:"nextCursor"`
			Indexing   bool             `json:"indexing"`
		}
		if err := c.Call(cmd.Context(), client.Request{Method: http.MethodGet, Path: "/admin/audit", Query: query}, &page); err != nil {
			return err
		}
		if page.Indexing {
			continue // the host has waited a while already
		}
		slices.Reverse(page.Entries)
		size, err := spool.Write(exportLines(page.Entries, asCSV))
		if err != nil {
			return err
		}
		parts, spooled = append(parts, io.NewSectionReader(spool, spooled, int64(size))), spooled+int64(size)
		query.Set("cursor", page.NextCursor)
		more = page.NextCursor != ""
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	if asCSV {
		_, _ = out.Write(csvLine(exportColumns)) // Flush reports it
	}
	for _, part := range slices.Backward(parts) {
		if _, err := out.ReadFrom(part); err != nil {
			return err
		}
	}
	return out.Flush()
}

func exportLines(entries []jsontext.Value, asCSV bool) (lines []byte) {
	for _, entry := range entries {
		if !asCSV {
			lines = append(append(lines, entry...), '\n')
			continue
		}
		cells, textAt := make([]string, len(exportColumns)), textsOf(entry)
		for i, name := range exportColumns {
			if cells[i] = textAt(name); !slices.Contains([]string{"seq", "at", "revision", "events"}, name) {
				cells[i] = asText(cells[i])
			}
		}
		lines = append(lines, csvLine(cells)...)
	}
	return lines
}

func csvLine(cells []string) []byte {
	var line bytes.Buffer
	_ = csv.NewWriter(&line).WriteAll([][]string{cells}) // a buffer takes every write
	return line.Bytes()
}

var (
	// In many locales a spreadsheet starts a new cell at a semicolon.
	formulaStart = regexp.MustCompile(`(^|;)([\s\pZ"]*[=+\-@＝＋－＠])`)
	numberOrDate = regexp.MustCompile(`^[\s$€£(.]*\d[\d\s.,:/%)eE+-]*$`)
)

// asText puts an apostrophe before what a spreadsheet would run as a formula, or rewrite as a number.
func asText(cell string) string {
	if numberOrDate.MatchString(cell) {
		return "'" + cell
	}
	return formulaStart.ReplaceAllString(cell, "$1'$2")
}

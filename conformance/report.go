package conformance

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Outcome is how one check ended.
type Outcome string

// The four outcomes.
const (
	Pass         Outcome = "pass"
	Fail         Outcome = "fail"
	Inapplicable Outcome = "inapplicable" // the host does not claim it
	Blocked      Outcome = "blocked"      // the host claims it, but the runner could not watch it
)

// Result is one check's outcome. It holds no key, token or secret.
type Result struct {
	Check      string  `json:"check"`
	Rule       string  `json:"rule"`
	Outcome    Outcome `json:"outcome"`
	Detail     string  `json:"detail,omitempty"`
	Request    string  `json:"request,omitempty"`
	Response   string  `json:"response,omitempty"`
	DurationMs int64   `json:"durationMs"`
}

// Report holds the results of one Run, in order of name.
type Report struct {
	URL        string    `json:"url"`
	StartedAt  time.Time `json:"startedAt"`
	DurationMs int64     `json:"durationMs"`
	Results    []Result  `json:"results"`
}

// Count returns how many checks ended one way.
func (r *Report) Count(outcome Outcome) int {
	n := 0
	for _, result := range r.Results {
		if result.Outcome == outcome {
			n++
		}
	}
	return n
}

// evidence gives the rule and the exchange that broke it, one to a line.
func (r Result) evidence(indent string) string {
	var b strings.Builder
	for _, line := range [][2]string{{"rule:", r.Rule}, {"request:", r.Request}, {"response:", r.Response}} {
		if line[1] != "" {
			fmt.Fprintf(&b, "%s%-9s %s\n", indent, line[0], line[1])
		}
	}
	return b.String()
}

// WriteText writes a line for each check, then the failures in full, then the totals.
func (r *Report) WriteText(w io.Writer) error {
	var b, failures strings.Builder
	for _, result := range r.Results {
		fmt.Fprintf(&b, "%-12s %s", result.Outcome, result.Check)
		if result.Outcome == Fail {
			fmt.Fprintf(&failures, "\nFAIL %s: %s\n%s", result.Check, result.Detail, result.evidence("  "))
		} else if result.Detail != "" {
			fmt.Fprintf(&b, ": %s", result.Detail)
		}
		b.WriteByte('\n')
	}
	_, err := fmt.Fprintf(w, "%s%s\n%d passed, %d failed, %d blocked, %d inapplicable in %.1f s\n", &b, &failures,
		r.Count(Pass), r.Count(Fail), r.Count(Blocked), r.Count(Inapplicable), seconds(r.DurationMs))
	return err
}

// WriteJSON writes the report as one JSON object.
func (r *Report) WriteJSON(w io.Writer) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent("  ")), r)
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     float64     `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Time    float64    `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes JUnit XML, in which blocked and inapplicable checks are skipped tests.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{
		Name: "OpenWOP v2 conformance", Tests: len(r.Results), Failures: r.Count(Fail),
		Skipped: r.Count(Blocked) + r.Count(Inapplicable), Time: seconds(r.DurationMs),
	}
	for _, result := range r.Results {
		area, _, _ := strings.Cut(result.Check, ".")
		c := junitCase{Class: area, Name: result.Check, Time: seconds(result.DurationMs)}
		if result.Outcome == Fail {
			c.Failure = &junitNote{result.Detail, result.evidence("")}
		} else if result.Outcome != Pass {
			c.Skipped = &junitNote{Message: string(result.Outcome) + ": " + result.Detail}
		}
		suite.Cases = append(suite.Cases, c)
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func seconds(ms int64) float64 { return float64(ms) / 1000 }

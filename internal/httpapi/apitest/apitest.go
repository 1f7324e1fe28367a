// Package apitest holds the responses that tests receive against the contract:
// api/openapi.yaml and, where they are present, the protocol's own schemas.
package apitest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/api"
)

// Transport fails the test when a response from the API, or a frame of an event
// stream, breaks the contract. Other responses, such as pages, pass through.
func Transport(tb testing.TB, next http.RoundTripper) http.RoundTripper {
	return transport{tb: tb, next: next}
}

type transport struct {
	tb   testing.TB
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	all, err := routes()
	if err != nil {
		return nil, err
	}
	found := slices.IndexFunc(all, func(r route) bool {
		return r.method == request.Method && r.pattern.MatchString(request.URL.EscapedPath())
	})
	route := route{Operation: &openapi3.Operation{OperationID: "an unknown operation"}}
	if found >= 0 {
		route = all[found]
	} else if response.StatusCode < http.StatusBadRequest || request.Method == http.MethodHead || response.Header.Get("Content-Type") != "application/json" {
		return response, nil
	}
	report := func(err error, body []byte) {
		if err != nil {
			t.tb.Errorf("%s answered %d against the contract: %v\n%.2000s", route.OperationID, response.StatusCode, err, body)
		}
	}
	if response.Header.Get("Content-Type") == "text/event-stream" {
		report(route.checkHeader(response), nil)
		response.Body = &checkedStream{ReadCloser: response.Body, report: report}
		return response, nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	report(errors.Join(route.checkHeader(response), route.checkBody(response, body)), body)
	checked := *response
	checked.Body = io.NopCloser(bytes.NewReader(body))
	return &checked, nil
}

type route struct {
	*openapi3.Operation
	method, path string
	pattern      *regexp.Regexp
}

// routes lists the operations with the most literal paths first, so that
// /runs/{runId}:diff is tried before /runs/{runId}.
var routes = sync.OnceValues(func() ([]route, error) {
	document, err := api.Load()
	if err != nil {
		return nil, err
	}
	placeholder := regexp.MustCompile(`\\\{\w+\\\}`)
	var all []route
	for path, item := range document.Paths.Map() {
		pattern := regexp.MustCompile("^" + placeholder.ReplaceAllString(regexp.QuoteMeta(path), "[^/]+") + "$")
		for method, operation := range item.Operations() {
			all = append(all, route{Operation: operation, method: method, path: path, pattern: pattern})
		}
	}
	slices.SortFunc(all, func(a, b route) int { return cmp.Compare(len(b.pattern.String()), len(a.pattern.String())) })
	return all, nil
})

func (r route) checkHeader(response *http.Response) error {
	switch status, header := response.StatusCode, response.Header; {
	case slices.Contains(r.Tags, api.ProtocolTag) && header.Get("OpenWOP-Version") == "":
		return errors.New("OpenWOP-Version is missing")
	case status == http.StatusUnauthorized && header.Get("WWW-Authenticate") == "":
		return errors.New("WWW-Authenticate is missing")
	case (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable) && header.Get("Retry-After") == "":
		return errors.New("Retry-After is missing")
	}
	return nil
}

func (r route) checkBody(response *http.Response, body []byte) error {
	status := response.StatusCode
	// The MCP mount refuses in JSON-RPC's own shape.
	if status >= http.StatusBadRequest && (r.OperationID != "postMCP" || status != http.StatusBadRequest) {
		return errors.Join(Fits("Error", body), upstreamError(status, body))
	}
	declared := r.Responses.Status(status)
	if declared == nil {
		return errors.New("the status is not declared")
	}
	if len(declared.Value.Content) == 0 && len(body) == 0 {
		return nil
	}
	mediaType := response.Header.Get("Content-Type")
	if declared.Value.Content[mediaType] == nil {
		return fmt.Errorf("the media type %q is not declared", mediaType)
	}
	pointer := cmp.Or(declared.Ref, fmt.Sprintf("#/paths/%s/%s/responses/%d", escape(r.path), strings.ToLower(r.method), status))
	if err := FitsAt(pointer+"/content/"+escape(mediaType)+"/schema", body); err != nil {
		return err
	}
	if name, published := upstreamSchemas[r.OperationID]; published {
		return Upstream(name, body)
	}
	return checkItems(r.OperationID, body)
}

// checkItems covers the lists for whose items alone the protocol publishes a schema.
func checkItems(operationID string, body []byte) error {
	if !slices.Contains([]string{"pollRunEvents", "listAnnotations", "bulkCancelRuns"}, operationID) {
		return nil
	}
	var page struct {
		Events      []jsontext.Value `json:"events"`
		Annotations []jsontext.Value `json:"annotations"`
		Results     []struct {
			Error jsontext.Value `json:"error"`
		} `json:"results"`
	}
	err := json.Unmarshal(body, &page)
	for _, result := range page.Results {
		if result.Error != nil {
			err = errors.Join(err, Upstream("error-envelope", result.Error))
		}
	}
	return errors.Join(err, each(page.Events, Event), each(page.Annotations, func(item []byte) error { return Upstream("annotation", item) }))
}

func each(values []jsontext.Value, check func([]byte) error) error {
	for _, value := range values {
		if err := check(value); err != nil {
			return err
		}
	}
	return nil
}

// escape writes a name as one token of a JSON pointer in a URL.
func escape(name string) string { return url.PathEscape(strings.ReplaceAll(name, "/", "~1")) }

// checkedStream checks each data line of an event stream as it is read.
type checkedStream struct {
	io.ReadCloser
	report  func(error, []byte)
	partial []byte
}

func (s *checkedStream) Read(into []byte) (int, error) {
	n, err := s.ReadCloser.Read(into)
	for line := range bytes.Lines(into[:n]) {
		s.partial = append(s.partial, line...)
		if !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		if data, isData := bytes.CutPrefix(s.partial, []byte("data: ")); isData {
			s.report(checkFrame(data), data)
		}
		s.partial = s.partial[:0]
	}
	return n, err
}

// checkFrame takes an event, a batch of them, or a snapshot.
func checkFrame(data []byte) error {
	if jsontext.Value(data).Kind() == '[' {
		var batch []jsontext.Value
		if err := json.Unmarshal(data, &batch); err != nil {
			return err
		}
		return each(batch, Event)
	}
	var frame struct {
		EventID string `json:"eventId"`
	}
	if err := json.Unmarshal(data, &frame); err != nil {
		return err
	}
	if frame.EventID != "" {
		return Event(data)
	}
	return errors.Join(Fits("Run", data), Upstream("run-snapshot", data))
}

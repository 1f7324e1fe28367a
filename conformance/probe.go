package conformance

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

// A probe is one check in progress. As with testing.T, a verdict ends the
// check's goroutine on the spot, so checks read as straight lines.
type probe struct {
	*session
	ctx    context.Context
	result Result
	last   *exchange
	undo   []func()
}

func (s *session) perform(ctx context.Context, c check) Result {
	p := &probe{session: s, ctx: ctx, result: Result{Check: c.name, Rule: c.rule, Outcome: Pass}}
	start := time.Now()
	var done sync.WaitGroup
	done.Go(func() {
		p.needs(strings.Fields(c.gate)...)
		c.run(p)
	})
	done.Wait()
	for _, undo := range slices.Backward(p.undo) {
		undo()
	}
	p.result.DurationMs = time.Since(start).Milliseconds()
	return p.result
}

func (p *probe) end(outcome Outcome, evidence *exchange, format string, args ...any) {
	p.result.Outcome, p.result.Detail = outcome, p.printable(fmt.Sprintf(format, args...))
	if evidence != nil {
		p.result.Request, p.result.Response = p.printable(evidence.requestLine()), p.printable(evidence.responseLine())
	}
	runtime.Goexit()
}

// require fails the check, blaming the latest exchange, unless ok.
func (p *probe) require(ok bool, format string, args ...any) {
	if !ok {
		p.end(Fail, p.last, format, args...)
	}
}

func (p *probe) appliesIf(ok bool, format string, args ...any) {
	if !ok {
		p.end(Inapplicable, nil, format, args...)
	}
}

func (p *probe) blockedUnless(ok bool, format string, args ...any) {
	if !ok {
		p.end(Blocked, nil, format, args...)
	}
}

// advertised returns a part of the discovery document.
func (p *probe) advertised(path string) value { return reply{p.discovery, p}.json().at(path) }

// claims tells whether discovery holds a path or, given path=x, a list with the member x.
func (p *probe) claims(gate string) bool {
	path, member, isMember := strings.Cut(gate, "=")
	v := p.advertised(path)
	if isMember {
		return slices.Contains(v.strings(), member)
	}
	return v.exists() && !v.matches(`false`)
}

func (p *probe) needs(gates ...string) {
	for _, gate := range gates {
		p.appliesIf(p.claims(gate), "the host does not advertise %s", gate)
	}
}

func (p *probe) otherTenant() header {
	p.blockedUnless(p.OtherTenantKey != "", "needs a key in another tenant")
	return bearer(p.OtherTenantKey)
}

func (p *probe) lowScope() header {
	p.blockedUnless(p.LowScopeKey != "", "needs a key that holds only runs:read")
	return bearer(p.LowScopeKey)
}

func (p *probe) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-p.ctx.Done():
		p.end(Blocked, nil, "the runner was stopped")
	}
}

// within asks, more and more slowly, until the answer is yes or the time is up.
func (p *probe) within(limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := 10 * time.Millisecond; !done(); pause = min(2*pause, 250*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		p.sleep(pause)
	}
	return true
}

func (s *session) keys() []string {
	keys := append([]string{s.Key, s.OtherTenantKey, s.LowScopeKey}, s.VoterKeys...)
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

// secretText finds resolve tokens, JWTs and webhook secrets.
var secretText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`ow2\.[\w.~=-]+|eyJ[\w-]+\.[\w.-]+|whsec_[\w+/=-]+|"secret":\s*"[^"]*"`)
})

// printable makes text that came from the host fit for a report: one short
// line, with no credential and nothing that a terminal would act on.
func (s *session) printable(text string) string {
	const longest = 600
	for _, key := range s.keys() {
		text = strings.ReplaceAll(text, key, "[REDACTED]")
	}
	text = secretText().ReplaceAllString(text, "[REDACTED]")
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(runes) > longest {
		runes = append(runes[:longest], '…')
	}
	return string(runes)
}

package egress

import (
	"cmp"
	"fmt"
	"time"
)

// Defaults and caps of Limits.
const (
	DefaultConnect  = 5 * time.Second
	DefaultResponse = 15 * time.Second
	DefaultBody     = 1 << 20

	MaxConnect       = 30 * time.Second
	MaxResponse      = 60 * time.Second
	MaxFetchResponse = 120 * time.Second
	MaxBody          = 10 << 20
)

const (
	lookupTimeout  = 5 * time.Second
	maxHeaderBytes = 64 << 10
)

// Limits bound one request. A zero field means the default.
type Limits struct {
	// Connect covers every address tried and the TLS handshake.
	Connect time.Duration
	// Response runs from the first byte sent to the last byte read.
	Response time.Duration
	// Body is the most bytes read of a response's body.
	Body int64
}

// Validate names the first limit that is negative or past its cap.
func (l Limits) Validate(purpose Purpose) error {
	maxResponse := MaxResponse
	if purpose == Fetch {
		maxResponse = MaxFetchResponse
	}
	switch {
	case l.Connect < 0 || l.Connect > MaxConnect:
		return fmt.Errorf("the connect timeout must be between 0 and %g seconds", MaxConnect.Seconds())
	case l.Response < 0 || l.Response > maxResponse:
		return fmt.Errorf("the response timeout must be between 0 and %g seconds", maxResponse.Seconds())
	case l.Body < 0 || l.Body > MaxBody:
		return fmt.Errorf("the response size must be between 0 and %d bytes", MaxBody)
	}
	return nil
}

func (l Limits) or(defaults Limits) Limits {
	return Limits{
		Connect:  cmp.Or(l.Connect, defaults.Connect),
		Response: cmp.Or(l.Response, defaults.Response),
		Body:     cmp.Or(l.Body, defaults.Body),
	}
}

// Total is the longest that connecting and the exchange can take together.
func (l Limits) Total() time.Duration { return l.Connect + l.Response }

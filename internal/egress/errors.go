package egress

const (
	reasonScheme      = "the URL must use https"
	reasonDestination = "the destination is not allowed"
)

// Refusal says that the policy forbids a request, or that it is malformed.
// Nothing was sent, and trying again will not help.
type Refusal struct {
	// Kind is one of "malformed", "scheme", "name", "address" and "denied". It
	// is for the operator: it hints at what a name resolved to.
	Kind string
	// Reason may be shown to a tenant.
	Reason string
	// Detail names the address and the rule, for the operator only.
	Detail string
}

func (r *Refusal) Error() string { return r.Reason }

func notAllowed(kind, detail string) *Refusal {
	return &Refusal{Kind: kind, Reason: reasonDestination, Detail: detail}
}

func malformed(err error) *Refusal {
	return &Refusal{Kind: "malformed", Reason: err.Error(), Detail: err.Error()}
}

// Stage is how far a failed request got.
type Stage string

const (
	StageLookup   Stage = "lookup"   // nothing was sent
	StageConnect  Stage = "connect"  // nothing was sent
	StageTLS      Stage = "tls"      // nothing was sent
	StageTimeout  Stage = "timeout"  // the receiver may have acted
	StageResponse Stage = "response" // the receiver may have acted
)

var stageMessages = map[Stage]string{
	StageLookup:   "the host name could not be resolved",
	StageConnect:  "could not connect",
	StageTLS:      "the TLS handshake failed",
	StageTimeout:  "no response in time",
	StageResponse: "the connection ended without a valid response",
}

// Failure says that an allowed request got no response. Trying again may help.
// Its message may be shown to a tenant.
type Failure struct {
	Stage Stage
	// Cause may name addresses and quote the receiver, so it is for the operator only.
	Cause error
}

func (f *Failure) Error() string { return stageMessages[f.Stage] }
func (f *Failure) Unwrap() error { return f.Cause }

// MayHaveArrived is false if the request failed before any of it was sent.
func (f *Failure) MayHaveArrived() bool { return f.Stage == StageTimeout || f.Stage == StageResponse }

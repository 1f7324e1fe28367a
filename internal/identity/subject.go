// Package identity says who someone is, and whether two credentials are one person.
// It holds plain values and reads nothing.
package identity

// Subject is the protocol's record of an identity, as runs and events hold it.
type Subject struct {
	Issuer string `json:"issuer"`
	ID     string `json:"subjectId"`
	Tenant string `json:"tenant"`
	Lane   string `json:"lane"`
	Kind   string `json:"kind"`
}

// The lanes and kinds of subject that this host knows.
const (
	LaneAPIKey   = "api-key"
	LaneOIDC     = "oidc"
	KindUser     = "user"
	KindWorkload = "workload"
)

// LoginPrefix marks a login's subject wherever it stands beside those of keys.
const LoginPrefix = "oidc:"

// Name tells a login from a key that has the same subject.
func (s Subject) Name() string {
	if s.Lane == LaneOIDC {
		return LoginPrefix + s.ID
	}
	return s.ID
}

package identity

// Identity is one person as far as the host can tell, whichever credential they came with.
type Identity struct {
	// ID is an API key's subject or a record's id. A login that no record names has none.
	ID string `json:"id,omitempty"`
	// Login is the person's OIDC subject, when it is known.
	Login string `json:"login,omitempty"`
}

// Same reports whether both are known to be one person.
func (i Identity) Same(other Identity) bool {
	return i.ID != "" && i.ID == other.ID || i.Login != "" && i.Login == other.Login
}

// Distinct reports whether they are known to be two people. An unlinked login
// and a key whose owner has no login on record are neither Same nor Distinct.
func (i Identity) Distinct(other Identity) bool {
	return !i.Same(other) && (i.ID != "" && other.ID != "" || i.Login != "" && other.Login != "")
}

// String is the name that votes and the audit log show. It is empty for nobody.
func (i Identity) String() string {
	if i.ID == "" && i.Login != "" {
		return LoginPrefix + i.Login
	}
	return i.ID
}

// Of is who a subject is by their credential alone.
func Of(subject Subject) Identity {
	if subject.Lane == LaneOIDC {
		return Identity{Login: subject.ID}
	}
	return Identity{ID: subject.ID}
}

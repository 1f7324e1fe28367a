package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
)

// KeySessionLifetime is how long a sign-in by API key lasts.
const KeySessionLifetime = 12 * time.Hour

// Sessions are browsers' sign-ins. They are rows, so every host honours them
// and signing out ends one everywhere.
type Sessions struct {
	db    *store.DB
	keys  *Keys
	audit *audit.Log
}

// Session is a new sign-in. Only a hash of its Secret is stored.
type Session struct {
	Secret   string
	Lifetime time.Duration
}

// NewSessions returns the sessions of the database that holds keys.
func NewSessions(keys *Keys) *Sessions {
	return &Sessions{db: keys.options.DB, keys: keys, audit: keys.options.Audit}
}

// OpenWithKey signs in the holder of an API key, until it is revoked at the latest.
// Nothing is stored if charge refuses the key's credential.
func (s *Sessions) OpenWithKey(ctx context.Context, secret string, charge func(credential string) error) (Session, error) {
	key, err := s.keys.check(ctx, secret)
	if err != nil {
		return Session{}, err
	}
	if err := charge(key.principal.Credential); err != nil {
		return Session{}, err
	}
	return s.open(ctx, key.principal, key.row, nil, KeySessionLifetime)
}

// OpenWithLogin signs in someone whom the identity provider has just vouched for.
func (s *Sessions) OpenWithLogin(ctx context.Context, login Principal, lifetime time.Duration) (Session, error) {
	text, err := json.Marshal(login)
	if err != nil {
		return Session{}, err
	}
	return s.open(ctx, login, 0, text, lifetime)
}

func (s *Sessions) open(ctx context.Context, who Principal, key int64, login []byte, lifetime time.Duration) (Session, error) {
	session, now := Session{Secret: rand.Text(), Lifetime: lifetime}, s.db.Now()
	var w store.Write
	// Each sign-in clears more expired sessions than it adds, so the table cannot grow with them.
	w.Exec(`DELETE FROM sessions WHERE hash IN (SELECT hash FROM sessions WHERE expires_at <= $1 LIMIT 20 {skip locked})`, now.UnixMilli())
	w.Exec(`INSERT INTO sessions (hash, api_key, login, expires_at) VALUES ($1, $2, $3, $4)`,
		hashSecret(session.Secret), key, string(login), now.Add(lifetime).UnixMilli())
	who.Surface = audit.SurfaceConsole
	s.audit.Record(&w, who.Did("session.open", who.Credential, ""))
	return session, s.db.Commit(ctx, &w)
}

// Principal returns whose session it is, or a 401 once it has ended.
func (s *Sessions) Principal(ctx context.Context, secret string) (who Principal, err error) {
	var (
		keyRow int64
		login  []byte
	)
	err = s.db.QueryRow(ctx, `SELECT api_key, login FROM sessions WHERE hash = $1 AND expires_at > $2`,
		hashSecret(secret), s.db.Now().UnixMilli()).Scan(&keyRow, &login)
	switch {
	case errors.Is(err, store.ErrNoRows):
		err = fault.New(fault.Unauthenticated, "this session has ended; sign in again")
	case err == nil && keyRow == 0:
		err = json.Unmarshal(login, &who)
	case err == nil:
		var key *storedKey
		if key, err = s.keys.cache.Get(ctx, keyRow); err == nil {
			who, err = key.principal, key.usable()
		}
	}
	if err != nil {
		return Principal{}, err
	}
	who.Surface = audit.SurfaceConsole
	return who, nil
}

// Close ends a session, if there is one.
func (s *Sessions) Close(ctx context.Context, secret string) error {
	return s.db.Exec(ctx, `DELETE FROM sessions WHERE hash = $1`, hashSecret(secret))
}

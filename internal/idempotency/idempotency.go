// Package idempotency makes a mutation that is sent twice happen once.
//
// The record of an answer commits in the mutation's own write, so there is no
// claim to take, renew or recover: either both exist or neither does. Within a
// process, duplicates wait for the first. Between hosts both may prepare the
// work, and the record's unique index lets only one commit it.
package idempotency

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/keylock"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
)

// Retention is how long a record is kept at least.
const Retention = 24 * time.Hour

// duplicateWait is how long a duplicate waits for the request ahead of it.
const duplicateWait = 15 * time.Second

// calmRequests is how many requests in a row must have been no repeat before the look for a record is left out.
// A repeat that is found only by its commit has its whole group committed again.
const calmRequests = 32

// Options are what a Store needs.
type Options struct {
	DB  *store.DB
	Key *seal.Key
}

// Store keeps the answers to requests that carried an Idempotency-Key.
type Store struct {
	db        *store.DB
	key       *seal.Key
	lookupKey []byte
	running   keylock.Locks[lookup]
	// firsts counts the requests since one was last found to be a repeat.
	firsts atomic.Int64
}

// New returns a Store.
func New(options Options) *Store {
	return &Store{db: options.DB, key: options.Key, lookupKey: options.Key.Derive("idempotency")}
}

// Request is a mutation whose caller is already authorised.
type Request struct {
	// Tenant, Endpoint and Key name the record.
	Tenant, Endpoint, Key string
	// Subject, Target and Body must be the same for the answer to be replayed.
	Subject, Target string
	Body            []byte
	// OnlyCommits says that the mutation has no effect but its commit, so it may be tried without looking for a record first.
	OnlyCommits bool
}

// Answer is an HTTP status and its JSON body.
type Answer struct {
	Status   int
	Body     []byte
	Replayed bool
}

// Encode returns the answer that carries result.
func Encode[T any](status int, result T) (Answer, error) {
	if status == http.StatusNoContent {
		return Answer{Status: status}, nil
	}
	// Users' JSON was checked for repeated names when it arrived, and checking again would double the cost.
	body, err := json.Marshal(&result, json.Deterministic(true), jsontext.AllowDuplicateNames(true))
	return Answer{Status: status, Body: body}, err
}

// Counted repetition would make the matcher several times slower.
var keyAlphabet = regexp.MustCompile(`^[A-Za-z0-9._~-]+$`)

// CheckKey refuses a key outside the protocol's grammar.
func CheckKey(key string) error {
	if len(key) < 22 || len(key) > 128 || !keyAlphabet.MatchString(key) {
		return fault.New(fault.IdempotencyKeyInvalid, "Idempotency-Key must be 22 to 128 of A-Z a-z 0-9 . _ ~ -; a UUID will do")
	}
	return nil
}

// Do returns the recorded answer to the request, or else runs mutate, which
// must commit the Ack with its write. A success is answered with status.
func Do[T any](ctx context.Context, s *Store, request Request, status int, mutate func(store.Ack[T]) (T, error)) (Answer, error) {
	record := s.recordOf(request)
	if err := s.lock(ctx, record.lookup); err != nil {
		return Answer{}, err
	}
	defer s.running.Unlock(record.lookup)
	if calm := s.firsts.Add(1) > calmRequests; !calm || !request.OnlyCommits {
		if answer, err := record.read(ctx); !errors.Is(err, store.ErrNoRows) {
			return answer, err
		}
	}

	var answer Answer
	_, failure := mutate(func(w *store.Write, result T) (err error) {
		if answer, err = Encode(status, result); err == nil {
			record.write(w, answer)
		}
		return err
	})
	switch {
	case failure != nil:
		return record.answerFailure(ctx, failure)
	case answer.Status == 0:
		return Answer{}, errors.New(request.Endpoint + " succeeded without recording its answer")
	}
	return answer, nil
}

// lock lets one request at a time work on each record.
func (s *Store) lock(ctx context.Context, name lookup) error {
	if s.running.TryLock(name) {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, duplicateWait)
	defer cancel()
	err := s.running.Lock(waiting, name)
	if err != nil && ctx.Err() == nil {
		return &fault.Error{
			Code:       fault.IdempotencyInFlight,
			Message:    "a request with this Idempotency-Key is still running; try again",
			RetryAfter: time.Second,
		}
	}
	return err
}

// answerFailure records a refusal that is final. Any failure may also mean that
// another host got there first, and then its answer is the one that counts.
func (r record) answerFailure(ctx context.Context, failure error) (Answer, error) {
	if refusal := fault.From(failure); isFinal(refusal) {
		answer, err := Encode(refusal.Code.Status(), refusal)
		if err != nil {
			return Answer{}, err
		}
		var w store.Write
		r.write(&w, answer)
		if failure = r.store.db.Commit(ctx, &w); failure == nil {
			return answer, nil
		}
	}
	answer, err := r.read(ctx)
	if err == nil || fault.Is(err, fault.IdempotencyKeyMismatch) {
		return answer, err
	}
	return Answer{}, failure
}

// isFinal reports whether a retry should get the same refusal without running again.
func isFinal(refusal *fault.Error) bool {
	switch status := refusal.Code.Status(); status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests:
		return false
	default:
		return status < http.StatusInternalServerError && refusal.Code != fault.Validation && refusal.RetryAfter == 0
	}
}

// Prune deletes the records that are older than Retention.
func (s *Store) Prune(ctx context.Context) error {
	return s.db.Drain(ctx, `DELETE FROM idempotency WHERE id IN (SELECT id FROM idempotency WHERE id < $1 ORDER BY id LIMIT 500 {skip locked})`,
		store.KeyAt(s.db.Now().Add(-Retention)))
}

package triggers

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/secrets"
	"github.com/wophost/wophost/internal/store"
)

const (
	defaultOverlap = 24 * time.Hour
	longestOverlap = 7 * 24 * time.Hour
)

// secret is the sender's own, which is stored sealed, or else one that this host derives from a salt.
type secret struct {
	text      string
	isSenders bool
}

type hookSecrets struct {
	current, previous secret
	previousExpiresAt int64
}

func (a Address) secretLabel() string { return "hook-sender-secret " + a.path() }

// loadSecrets derives from an empty salt for a hook whose secret was never changed.
func (s *Service) loadSecrets(ctx context.Context, address Address) (loaded hookSecrets, err error) {
	var salt, previousSalt string
	var sealed, previousSealed []byte
	err = s.options.DB.QueryRow(ctx, `SELECT salt, sealed, previous_salt, previous_sealed, previous_expires_at FROM hook_salts WHERE hook = $1`, []byte(address.path())).
		Scan(&salt, &sealed, &previousSalt, &previousSealed, &loaded.previousExpiresAt)
	if err != nil && !errors.Is(err, store.ErrNoRows) {
		return loaded, err
	}
	if loaded.current, err = s.openSecret(address, salt, sealed); err == nil && s.overlapping(loaded) {
		loaded.previous, err = s.openSecret(address, previousSalt, previousSealed)
	}
	return loaded, err
}

func (s *Service) openSecret(address Address, salt string, sealed []byte) (secret, error) {
	if len(sealed) == 0 {
		return s.deriveSecret(address, salt), nil
	}
	text, err := s.options.Key.Open(address.secretLabel(), sealed)
	return secret{text: string(text), isSenders: true}, err
}

func (s *Service) deriveSecret(address Address, salt string) secret {
	return secret{text: "whsec_" + base64.StdEncoding.EncodeToString(s.options.Key.Derive("hook-secret "+address.path()+" "+salt))}
}

func (s *Service) overlapping(stored hookSecrets) bool {
	return s.options.DB.Now().UnixMilli() < stored.previousExpiresAt
}

// Rotation is the body of a request to rotate a hook's secret.
type Rotation struct {
	// OverlapSeconds is how long the old secret is still accepted: a day if nil.
	OverlapSeconds *int64 `json:"overlapSeconds,omitempty"`
}

// Rotate gives a hook a new secret of this host's making.
func (s *Service) Rotate(ctx context.Context, caller auth.Principal, workflowID, triggerID string, rotation Rotation, ack store.Ack[Hook]) (Hook, error) {
	overlap := *cmp.Or(rotation.OverlapSeconds, new(int64(defaultOverlap.Seconds())))
	return s.replaceSecret(ctx, caller, Address{Tenant: caller.Tenant, WorkflowID: workflowID, TriggerID: triggerID}, "", overlap, ack)
}

// SenderSecret is the body of a request to store the secret that a sender chose.
type SenderSecret struct {
	Secret string `json:"secret"`
	// OverlapSeconds is how long the old secret is still accepted.
	OverlapSeconds int64 `json:"overlapSeconds,omitzero"`
}

// SetSecret stores the sender's own secret, which is never shown again.
func (s *Service) SetSecret(ctx context.Context, caller auth.Principal, workflowID, triggerID string, request SenderSecret, ack store.Ack[Hook]) (Hook, error) {
	text, err := secrets.CleanValue("secret", request.Secret)
	if err != nil {
		return Hook{}, err
	}
	return s.replaceSecret(ctx, caller, Address{Tenant: caller.Tenant, WorkflowID: workflowID, TriggerID: triggerID}, text, request.OverlapSeconds, ack)
}

// replaceSecret makes a secret if senders is empty. One from before the last change stops working at once.
func (s *Service) replaceSecret(ctx context.Context, caller auth.Principal, address Address, senders string, overlapSeconds int64, ack store.Ack[Hook]) (Hook, error) {
	if longest := int64(longestOverlap.Seconds()); overlapSeconds < 0 || overlapSeconds > longest {
		return Hook{}, fault.Invalid("overlapSeconds", fmt.Sprintf("overlapSeconds must be from 0 to %d", longest))
	}
	_, trigger, err := s.trigger(ctx, address)
	if err != nil {
		return Hook{}, err
	}
	salt, action := rand.Text(), "hook.rotate-secret"
	replaced := hookSecrets{current: s.deriveSecret(address, salt)}
	sealed := []byte{}
	if senders != "" {
		if trigger.Webhook.Verify == verifySvix && svixKey(senders) == nil {
			return Hook{}, fault.Invalid("secret", "a Svix signing secret is whsec_ and then base64")
		}
		replaced.current, action = secret{isSenders: true}, "hook.set-secret"
		sealed = s.options.Key.Seal(address.secretLabel(), []byte(senders))
	}
	if overlapSeconds > 0 {
		replaced.previousExpiresAt = s.options.DB.Now().Add(time.Duration(overlapSeconds) * time.Second).UnixMilli()
	}
	var w store.Write
	w.Exec(`
		INSERT INTO hook_salts (hook, salt, sealed, previous_salt, previous_expires_at) VALUES ($1, $2, $3, '', $4)
		ON CONFLICT (hook) DO UPDATE SET previous_salt = hook_salts.salt, previous_sealed = hook_salts.sealed,
			salt = excluded.salt, sealed = excluded.sealed, previous_expires_at = excluded.previous_expires_at`,
		[]byte(address.path()), salt, sealed, replaced.previousExpiresAt)
	s.options.Audit.Record(&w, caller.Did(action, address.name(), ""))
	return ack.Commit(ctx, s.options.DB, &w, s.describe(address, trigger, replaced))
}

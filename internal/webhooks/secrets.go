package webhooks

import (
	"cmp"
	"context"
	"errors"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// Rotation is the body of a request to rotate a secret.
type Rotation struct {
	Secret string `json:"secret,omitempty"`
}

// Rotated answers a Rotation. Secret is set only if this host made it.
type Rotated struct {
	Secret                  string `json:"secret,omitempty"`
	RotatedAt               string `json:"rotatedAt"`
	PreviousSecretExpiresAt string `json:"previousSecretExpiresAt"`
}

// rotate drops the oldest secret at once if the last overlap is still running.
func (s *Service) rotate(secrets *keyring, secret string) (Rotated, error) {
	if err := checkStandardSecret(secret); err != nil {
		return Rotated{}, err
	}
	now := s.now()
	*secrets = keyring{Current: secret, Previous: secrets.Current, PreviousExpiresAt: now + s.options.SecretOverlap.Milliseconds()}
	return Rotated{RotatedAt: stamp.Millis(now), PreviousSecretExpiresAt: stamp.Millis(secrets.PreviousExpiresAt)}, nil
}

// RotateSecret gives a new secret to a subscription that opted in to Standard Webhooks.
func (s *Service) RotateSecret(ctx context.Context, caller auth.Principal, id ids.Bound, r Rotation, ack store.Ack[Rotated]) (Rotated, error) {
	return change(ctx, s, caller.Tenant, id, ack, func(w *store.Write, sub *subscription) (Rotated, error) {
		if !sub.standard() {
			return Rotated{}, fault.Invalid("signatureAlgorithms",
				"only a webhook registered with standard-webhooks-1 can rotate its secret here; an admin can rotate any with POST /admin/webhooks/{webhookId}/rotate-secret")
		}
		s.audit.Record(w, caller.Did("webhook.rotate-secret", id.String(), ""))
		return s.rotate(&sub.Secrets, r.Secret)
	})
}

// RotateAnySecret gives any subscription the given secret, or a new one.
func (s *Service) RotateAnySecret(ctx context.Context, caller auth.Principal, id ids.Bound, r Rotation, ack store.Ack[Rotated]) (Rotated, error) {
	return change(ctx, s, caller.Tenant, id, ack, func(w *store.Write, sub *subscription) (Rotated, error) {
		s.audit.Record(w, caller.Did("webhook.rotate-secret", id.String(), ""))
		result, err := s.rotate(&sub.Secrets, cmp.Or(r.Secret, NewSecret()))
		if r.Secret == "" {
			result.Secret = sub.Secrets.Current
		}
		return result, err
	})
}

type callbackSecrets struct {
	keyring
	revision   int64
	unreadable bool
}

var errCallbackSecretUnreadable = fault.New(fault.VersionConflict, "the stored callback secret cannot be read; rotate it")

func callbackLabel(tenant string) string { return "callback-secret " + tenant }

// loadCallbackSecrets derives the first secret, so that every tenant has one without a write.
func (s *Service) loadCallbackSecrets(ctx context.Context, tenant string) (secrets callbackSecrets, err error) {
	var sealed []byte
	err = s.db.QueryRow(ctx, `SELECT revision, sealed FROM callback_secrets WHERE tenant = $1`, tenant).Scan(&secrets.revision, &sealed)
	switch {
	case errors.Is(err, store.ErrNoRows):
		secrets.Current = spellSecret(s.key.Derive(callbackLabel(tenant)))
	case err != nil:
		return secrets, err
	default:
		secrets.unreadable = s.unseal(callbackLabel(tenant), sealed, &secrets.keyring) != nil
	}
	return secrets, nil
}

// CallbackSecret is the body of GET /admin/callback-secret.
type CallbackSecret struct {
	Secret string `json:"secret"`
	// PreviousSecretExpiresAt is set while the secret before this one still signs.
	PreviousSecretExpiresAt string `json:"previousSecretExpiresAt,omitempty"`
}

// CallbackSecret returns the secret that signs a tenant's callbacks and personal notices.
func (s *Service) CallbackSecret(ctx context.Context, tenant string) (CallbackSecret, error) {
	secrets, err := s.callbackSecrets.Get(ctx, tenant)
	if err != nil {
		return CallbackSecret{}, err
	}
	if secrets.unreadable {
		return CallbackSecret{}, errCallbackSecretUnreadable
	}
	result := CallbackSecret{Secret: secrets.Current}
	if secrets.overlapping(s.db.Now()) {
		result.PreviousSecretExpiresAt = stamp.Millis(secrets.PreviousExpiresAt)
	}
	return result, nil
}

// RotateCallbackSecret replaces the tenant's callback secret with the given one, or a new one.
func (s *Service) RotateCallbackSecret(ctx context.Context, caller auth.Principal, r Rotation, ack store.Ack[Rotated]) (Rotated, error) {
	return untilUncontested(ctx, s.db, func() (Rotated, error) {
		secrets, err := s.callbackSecrets.Get(ctx, caller.Tenant)
		if err != nil {
			return Rotated{}, err
		}
		secret := cmp.Or(r.Secret, NewSecret())
		if secrets.unreadable {
			secrets.Current = secret
		}
		result, err := s.rotate(&secrets.keyring, secret)
		if err != nil {
			return Rotated{}, err
		}
		if r.Secret == "" {
			result.Secret = secret
		}
		sealed, err := s.sealJSON(callbackLabel(caller.Tenant), secrets.keyring)
		if err != nil {
			return Rotated{}, err
		}
		var w store.Write
		w.Invalidate(caller.Tenant)
		w.MustChange(errContested, `INSERT INTO callback_secrets (tenant, revision, sealed) VALUES ($1, $2, $3)
			ON CONFLICT (tenant) DO UPDATE SET revision = excluded.revision, sealed = excluded.sealed
			WHERE callback_secrets.revision = excluded.revision - 1`, caller.Tenant, secrets.revision+1, sealed)
		s.audit.Record(&w, caller.Did("callback-secret.rotate", outbox.CallbackID(caller.Tenant).String(), ""))
		return ack.Commit(ctx, s.db, &w, result)
	})
}

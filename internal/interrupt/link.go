package interrupt

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/outbox"
)

// Inspect returns the payload of the open interrupt that a token names.
func (s *Service) Inspect(ctx context.Context, token string) (jsontext.Value, error) {
	claims, err := s.VerifyToken(ctx, token)
	if err != nil {
		return nil, err
	}
	r, err := s.loadOpen(ctx, claims.InterruptID)
	if err != nil {
		return nil, err
	}
	if _, err := s.destination(ctx, r, claims); err != nil {
		return nil, err
	}
	asked, err := r.payload()
	if err != nil {
		return nil, err
	}
	return json.Marshal(asked)
}

// Link is what the approval page shows for a token.
type Link struct {
	Claims Claims
	// Expired leaves only the ids, the kind and the outcome in View.
	Expired bool
	// Bounced says, of an expired link, that the latest notice to its address was given up, so no fresh one is on its way.
	Bounced bool
	View    View
	// Actor is who a response from this page is by: the viewer if they may
	// decide, otherwise the token's holder if they may. The page sets its Surface.
	Actor Actor
}

// Link reads what a token's claims name, open or closed. The viewer is nil unless someone is signed in.
func (s *Service) Link(ctx context.Context, claims Claims, viewer *auth.Principal) (Link, error) {
	r, err := s.load(ctx, claims.InterruptID)
	if err != nil {
		return Link{}, err
	}
	address, err := s.destination(ctx, r, claims)
	if err != nil {
		return Link{}, err
	}
	// A person's link goes on showing how the request ended.
	showsOutcome := r.outcome != gate.Pending && claims.Person != "" && s.db.Now().Before(claims.readableUntil)
	link := Link{Claims: claims, Expired: s.expired(claims) && !showsOutcome}
	if link.Expired {
		link.View.Summary = Summary{ID: r.ID, RunID: r.RunID, Kind: r.Request.Kind, Outcome: r.outcome}
		dead, err := s.outbox.Undelivered(ctx, r.tenant(), r.ID.Key())
		link.Bounced = slices.ContainsFunc(dead, func(notice outbox.Undelivered) bool { return notice.Address == address })
		return link, err
	}
	link.Actor = Actor{Token: &claims}
	best, err := s.standing(ctx, r, link.Actor)
	if err != nil {
		return Link{}, err
	}
	if viewer != nil {
		signedIn, err := s.standing(ctx, r, Actor{Principal: viewer})
		if err != nil {
			return Link{}, err
		}
		// A requester's own link lets them reply, whoever else is signed in.
		if signedIn.refusal == "" || best.refusal != "" && (claims.Person == "" || signedIn.member.Is(best.member)) {
			best, link.Actor = signedIn, Actor{Principal: viewer}
		}
	}
	link.View, err = s.viewFor(ctx, r, best)
	return link, err
}

package interrupt

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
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
	View    View
	// Actor is who a response from this page is by: the viewer if they may
	// decide, otherwise the token's holder if they may. The page sets its Surface.
	Actor Actor
}

// Link reads what a token names, open or closed. The viewer is nil unless someone is signed in.
func (s *Service) Link(ctx context.Context, token string, viewer *auth.Principal) (Link, error) {
	claims, err := s.readToken(ctx, token)
	if err != nil {
		return Link{}, err
	}
	r, err := s.load(ctx, claims.InterruptID)
	if err != nil {
		return Link{}, err
	}
	if _, err := s.destination(ctx, r, claims); err != nil {
		return Link{}, err
	}
	link := Link{Claims: claims, Expired: s.expired(claims)}
	if link.Expired {
		link.View.Summary = Summary{ID: r.ID, RunID: r.RunID, Kind: r.Request.Kind, Outcome: r.outcome}
		return link, nil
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
		if signedIn.refusal == "" || best.refusal != "" {
			best, link.Actor = signedIn, Actor{Principal: viewer}
		}
	}
	link.View, err = s.viewFor(ctx, r, best)
	return link, err
}

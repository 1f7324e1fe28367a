package console

import (
	"net/http"
	"net/url"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/store"
)

// surfacePage is how the audit log names the approval page.
const surfacePage = "page"

func linkPath(token string) string { return "/approve/" + url.PathEscape(token) }

func (c *console) readLink(v *visit) (interrupt.Link, error) {
	claims, err := c.Interrupts.ReadToken(v.Context(), v.PathValue("token"))
	if err != nil {
		return interrupt.Link{}, err
	}
	// The gate may be large, so it is read in its tenant's turn.
	tenant := claims.RunID.Tenant
	v.Request = v.WithContext(store.ForTenant(v.Context(), tenant))
	if err = c.Tenants.CheckActive(tenant); err == nil && v.viewer == nil {
		err = c.countVisit(v, tenant, claims.Credential())
	}
	if err != nil {
		return interrupt.Link{}, err
	}
	link, err := c.Interrupts.Link(v.Context(), claims, v.viewer)
	link.Actor.Surface = surfacePage
	return link, err
}

func (c *console) byLink(handle approvalHandler) handler {
	return func(v *visit) error {
		switch link, err := c.readLink(v); {
		case err != nil:
			return err
		case !link.Expired:
			return handle(v, newApproval(link.View, linkPath(v.PathValue("token")), link.Actor))
		case v.Method != http.MethodPost:
			return c.drawExpired(v, link, nil)
		default:
			if link.View.Outcome == gate.Pending {
				c.keepDraft(v)
			}
			return c.drawExpired(v, link, fault.New(fault.InterruptExpired, "your response was not recorded"))
		}
	}
}

// expiredLink holds nothing of the request but where it stands.
type expiredLink struct {
	interrupt.Link
	Path   string
	Resent bool
}

func (c *console) drawExpired(v *visit, link interrupt.Link, problem error) error {
	return c.render(v, page{Template: "expired", Title: "This link has expired", Narrow: true, Problem: problem,
		Data: expiredLink{Link: link, Path: linkPath(v.PathValue("token")), Resent: v.URL.Query().Has("sent")}})
}

func (c *console) resendLink(v *visit) error {
	token := v.PathValue("token")
	link, err := c.readLink(v)
	switch {
	case err != nil:
		return err
	case !link.Expired:
		return c.redirect(v, linkPath(token))
	}
	// Within a few minutes of one fresh link no other is sent, so a second tap has its wish already.
	if err := c.Interrupts.Resend(v.Context(), token); err != nil && !fault.Is(err, fault.RateLimited) {
		return c.drawExpired(v, link, err)
	}
	return c.redirect(v, linkPath(token)+"?sent")
}

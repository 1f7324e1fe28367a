package console

import (
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/fair/fairtest"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/interrupt"
)

func TestTheCheckOfAResponseTakesItsOwnTenantsTurn(t *testing.T) {
	var view interrupt.View
	view.ID.Tenant, view.CanDecide, view.Kind, view.Actions = "acme", true, gate.Approval, []string{gate.ActionAccept}
	view.ResumeSchema = jsontext.Value(`{"type":"object","properties":{"code":{"type":"string","pattern":"[ab]{900}c"}}}`)
	fields := newControls(view).Decide.Extra
	sent := url.Values{fields[0].Name: {strings.Repeat("a", 2000) + "c"}}
	if turn := fairtest.TurnOf(func() { form.ReadAll(fields, sent) }); turn != "acme" || form.Mistakes(fields...) != nil {
		t.Errorf("it took the turn of %s: %v", turn, form.Mistakes(fields...))
	}
}

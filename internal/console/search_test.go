package console_test

import (
	"net/http"
	"testing"

	"github.com/wophost/wophost/internal/auth"
)

func TestFindingARunAndItsDecisionInTheBrowser(t *testing.T) {
	s, b := startSite(t, ""), startBrowser(t)
	var last string
	for _, title := range []string{"Refund order 1041", "Refund <b>order</b> 1042", "Refund order 1043"} {
		run, _ := s.ask("review", object{"title": title})
		s.As("acme", "dana", auth.ApprovalsRespond).Run(run.ID).Resolve("gate", object{"action": "accept"}).Want(http.StatusOK)
		last = run.ID
	}
	find := func(path, q string) {
		t.Helper()
		b.open(s.public + path)
		b.fill(`input[name=q]`, q)
		b.follow(`form[role=search] button`)
	}
	b.open(s.public + "/console")
	b.signIn(s.Key("acme", "root", auth.RunsRead, auth.AuditRead))
	for path, text := range map[string]string{"/console/runs": "review", "/console/history": "answered by dana", "/console/audit": "accept: approved"} {
		find(path, "ORDER 1042")
		b.see(".rows", "Refund <b>order</b> 1042", text)
		b.miss(".rows > li + li")
		b.inspect("search-" + path[len("/console/"):])
		find(path, "order 9999")
		b.see(".empty", "matches")
	}
	find("/console/runs", last[len(last)-8:])
	b.see(".rows", "order 1043")
	b.open(s.public + "/console/history?to=2020-01-01")
	b.see(".empty", "No request matches")
}

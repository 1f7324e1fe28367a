package e2e

import (
	"maps"
	"net/http"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/oidc/oidctest"
)

func (team *financeTeam) financeToken(claims oidctest.Claims) string {
	all := oidctest.Claims{"tenant": "acme", "scope": "approvals:respond runs:read runs:create", "groups": []string{"finance"}}
	maps.Copy(all, claims)
	return team.issuer.Token(all)
}

func TestOnePersonWithTwoSubjectsCountsOnce(t *testing.T) {
	t.Parallel()
	for provider, tokens := range map[string][2]oidctest.Claims{
		"Okta":  {{"sub": "zoe@example.com", "uid": "00uzoe", "cid": "cli"}, {"sub": "00uzoe"}},
		"Entra": {{"sub": "for-the-api", "oid": "zoe", "tid": "t", "scp": "x"}, {"sub": "for-the-console", "oid": "zoe", "tid": "t"}},
		// What she did under the bare subject, before the host knew better, is still hers.
		"SeenAsSubjectFirst": {{"sub": "first"}, {"sub": "first", "oid": "zoe", "tid": "t", "scp": "x"}},
	} {
		t.Run(provider, func(t *testing.T) {
			team := startFinanceTeam(t)
			one, other := team.financeToken(tokens[0]), team.financeToken(tokens[1])
			run, _ := team.ask("two-of-three")
			hers := team.With(one).CreateRun(hosttest.Object{"workflowId": "two-of-three"})
			team.acceptByBearer(run, one).Want(http.StatusOK)
			team.acceptByBearer(run, other)
			team.wantAccepts(run, "1")
			team.acceptByBearer(hers, other).WantError(http.StatusForbidden, "forbidden")
		})
	}
}

func TestLoginIsThePersonWhoWasEmailed(t *testing.T) {
	t.Parallel()
	team := startFinanceTeam(t)
	team.admin.Do(http.MethodPut, "/admin/approvers/dee", hosttest.Object{"email": "Dee@example.com", "groups": []string{"finance"}}).Want(http.StatusOK)
	run, _ := team.ask("two-of-three")
	login := func(sub string, verified bool) string {
		return team.financeToken(oidctest.Claims{"sub": sub, "groups": nil, "email": "dee@EXAMPLE.com", "email_verified": verified})
	}
	team.acceptByBearer(run, login("impostor", false)).WantError(http.StatusForbidden, "forbidden")
	team.acceptByBearer(run, login("Xq3pAiRw", true)).Want(http.StatusOK)
	team.acceptByToken(team.emailedToken("Dee"))
	team.acceptByBearer(run, login("her-other-account", true))
	team.wantAccepts(run, "1")

	// Her link is known not to be a stranger's login, although no record names either subject.
	run = team.With(team.financeToken(oidctest.Claims{"sub": "stranger"})).CreateRun(hosttest.Object{"workflowId": "two-of-three"})
	team.acceptByToken(team.emailedToken("Dee")).Want(http.StatusOK)
	team.wantAccepts(run, "1")
}

package workflow_test

import "testing"

func TestBackgroundDependsOnTheAction(t *testing.T) {
	checkLoads(t, named, []loadCase{
		{"what is renewed expires", "", approved("Renew ${domain} (expires ${expiresAt})?", "POST", "${domain}/renew", "")},
		{"renewed until then", unsentValue, approved("Renew ${domain} until ${expiresAt}?", "POST", "${domain}/renew", "")},
		{"a new expiry", unsentValue, approved("Renew ${domain}: ${newExpiry}?", "POST", "${domain}/renew", "")},
		{"renewed access", unsentValue, approved("${user} (expires ${expiresAt})?", "POST", "access/renew", "user")},
		{"a job", "", approved("A ${laptop} for ${user} (${role})?", "POST", "orders", "user laptop")},
		{"a payee's job", "", approved("${amount} to ${user} (${role})?", "POST", "payouts", "user amount")},
		{"an invitation's role", unsentValue, approved("Invite ${user} (${role})?", "POST", "invitations", "user")},
		{"what it is worth", "", approved("Sign ${orderId} worth ${value}?", "POST", "${orderId}/sign", "")},
		{"a forecast", "", approved("Scale ${repo}: ${estimatedCost}?", "POST", "${repo}/scale", "")},
		{"a value to set", "warning: which nothing sends", approved("Set ${repo} to ${value}?", "POST", "${repo}/set", "")},
	})
}

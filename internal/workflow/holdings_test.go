package workflow_test

import (
	"fmt"
	"strings"
	"testing"
)

// named has an input for each name that the rules about targets go by.
var named = func() string {
	head := "id: w\nvariables: [{name: amount, type: number}, {name: value, type: number}, {name: estimatedCost, type: number}, {name: vendor, type: object}, {name: gone, type: array}"
	for name := range strings.FieldsSeq("user userId email role team teamId teamName project repo region table database groupId membershipId vmId domain expiresAt newExpiry " +
		"laptop vendorId vendorName orderId orderNumber chargeId invoiceId paymentId iban currency version reason item") {
		head += ", {name: " + name + ", type: string}"
	}
	return head + ", {name: bookCurrency, type: string, enum: [EUR]}]"
}()

// approved shows the title and then makes the request. Each name in fields is sent as itself.
func approved(title, method, path, fields string, literals ...string) []string {
	for name := range strings.FieldsSeq(fields) {
		literals = append(literals, name+`: "${`+name+`}"`)
	}
	return lines(shows(title), asks("b", method, path, strings.Join(literals, ", ")), "g -> b")
}

// withArtifact gives the gate of approved those members.
func withArtifact(members string, flow []string) []string {
	flow[0] += ", artifactData: {" + members + "}"
	return flow
}

// after puts a lookup before the gate of approved.
func after(path string, flow []string) []string {
	return append(flow, asks("a", "GET", path, ""), "a -> g")
}

func TestAListGoesBackWithoutAShownItem(t *testing.T) {
	const unseen = "no approver at"
	puts := func(shown, list string) []string {
		return after("users/${user}", approved("${user} "+shown, "PUT", "users/${user}", "", `roles: "${nodes.a.body.roles`+list+`}"`))
	}
	checkLoads(t, named, []loadCase{
		{"one", "", puts("${role}", ".filter(r, r != role)")},
		{"either way round", "", puts("${role}", ".filter(r, role != r)")},
		{"by a member", "", puts("${role}", ".filter(r, r.name != role)")},
		{"several", "", puts("${gone}", ".filter(r, !(r in gone))")},
		{"swapped", "", puts("${role}", ".filter(r, r != 'guest') + [role]")},
		{"an unseen one", unseen, puts("", ".filter(r, r != groupId)")},
		{"all the others", unseen, puts("${role}", ".filter(r, r == role)")},
		{"rewritten", unseen, puts("${role}", ".map(r, r != role, 'admin')")},
	})
}

func TestAShownPersonMayLoseAllTheirAccess(t *testing.T) {
	const unseen, ids = "no approver at", `ids: "${nodes.a.body.ids}"`
	strips := func(lookup, path string) []string {
		return lines(shows("${userId}"), asks("a", "GET", lookup, ""), asks("b", "POST", path, ids), "g -> a -> b")
	}
	checkLoads(t, named, []loadCase{
		{"sessions", "", strips("users/${userId}/sessions", "sessions/revoke")},
		{"by a query", "", strips("tokens?user=${userId}", "tokens/delete")},
		{"someone else's", unseen, strips("users/${user}/sessions", "sessions/revoke")},
		{"everyone's", unseen, strips("sessions", "sessions/revoke")},
		{"their files", unseen, strips("users/${userId}/files", "files/delete")},
		{"given to another", unseen, strips("users/${userId}/groups", "copy")},
	})
	parent := flowOf(named, shows("${userId}"), asks("a", "GET", "users/${userId}/groups", ""),
		`c node type: wophost.forEach, config: {workflowId: child, items: "${nodes.a.body.ids}", inputs: {userId: "${userId}"}}`, "g -> a -> c")
	for method, want := range map[string]string{"DELETE": "[]", "PUT": unseen} {
		_, _, link := linked(t, parent, flowOf(strings.Replace(named, "id: w", "id: child", 1), asks("b", method, "groups/${item}/members/${userId}", ""), "x", "b -> x"))
		if got := fmt.Sprint(link.Problems); !strings.Contains(got, want) {
			t.Errorf("%s in a child: got %s, want %q", method, got, want)
		}
	}
}

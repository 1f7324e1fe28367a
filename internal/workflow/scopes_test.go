package workflow_test

import "testing"

func TestARemovalOrAGrantIsToldWhereAndForWhom(t *testing.T) {
	const both = `user: "${user}", team: "${team}"`
	dropped := func(name string) string { return "goes by " + name + ", " + unsentValue }
	checkLoads(t, named, []loadCase{
		{"the user is deleted", dropped("team"), approved("Remove ${user} from ${team}?", "DELETE", "users/${user}", "")},
		{"the team is", dropped("user"), approved("Remove ${user} from ${team}?", "DELETE", "teams/${team}", "")},
		{"by ids", dropped("userId"), approved("Remove ${userId} from ${teamId}?", "DELETE", "teams/${teamId}", "")},
		{"in the artifact", dropped("user"), withArtifact(both, approved("Remove from team?", "DELETE", "teams/${team}", ""))},
		{"the database", dropped("table"), approved("Drop ${table} in ${database}?", "DELETE", "dbs/${database}", "")},
		{"a grant everywhere", dropped("project"), approved("Give ${user} ${role} on ${project}?", "POST", "grants", "user role")},
		{"its place in the artifact", dropped("project"), withArtifact(`project: "${project}"`, approved("${user} ${role}", "POST", "grants", "user role"))},
		{"a grant to nobody", dropped("user"), approved("Give ${user} ${role} on ${repo}?", "POST", "grants", "role repo")},
		{"both", "", approved("Remove ${user} from ${team}?", "DELETE", "teams/${team}/members/${user}", "")},
		{"the membership's id", "", approved("Remove ${user} from ${team}: ${membershipId}?", "DELETE", "memberships/${membershipId}", "")},
		{"a name beside the id", "", approved("Remove ${user} from ${teamName} ${teamId}?", "DELETE", "teams/${teamId}/members/${user}", "")},
		{"a leaver's team", "", approved("Offboard ${user} of ${team}?", "DELETE", "users/${user}", "")},
		{"in brackets", "", approved("Offboard ${user} (from ${team})?", "DELETE", "users/${user}", "")},
		{"in a leaver's artifact", "", withArtifact(both, approved("Offboard?", "DELETE", "users/${user}", ""))},
		{"a grantee's team", "", approved("Give ${user} from ${team} ${role}?", "POST", "grants", "user role")},
		{"a colleague's team", "", approved("Give ${user} in ${team} ${role} on ${repo}?", "POST", "grants", "user role repo")},
		{"who asks", "", withArtifact(both, approved("Delete the team?", "DELETE", "teams/${team}", ""))},
		{"an address beside the id", "", approved("Delete ${userId}, ${email}?", "DELETE", "users/${userId}", "")},
		{"what a grant is for", "", withArtifact(`project: "${project}"`, approved("${user} ${role} ${repo}", "POST", "grants", "user role repo"))},
		{"a server's own id", "", approved("Delete ${vmId} in ${project}?", "DELETE", "vms/${vmId}", "")},
		{"a payment's project", "", approved("Spend ${amount} on ${project}?", "POST", "pay", "amount")},
		{"a role and whom it is taken from", "", approved("Take ${role} from ${user}, ${team}?", "DELETE", "users/${user}/roles/${role}", "")},
	})
}

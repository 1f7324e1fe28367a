package workflow_test

import "testing"

func TestAFilterMustReachMoreThanThePreview(t *testing.T) {
	const head = `id: w
variables: [{name: before, type: string}, {name: status, type: string}, {name: owner, type: string}, {name: segment, type: string}, {name: role, type: string},
  {name: since, type: string}, {name: limit, type: number}]`
	l := func(preview, title, method, path, body string) []string {
		return lines(asks("a", "GET", preview, ""), shows("${nodes.a.body.ids} "+title), asks("b", method, path, body), "a -> g -> b")
	}
	const old = "records?before=${before}"
	checkLoads(t, head, []loadCase{
		{"a cut-off", unsentValue, l(old, "${before}", "DELETE", "records", "")},
		{"one of two", unsentValue, l(old+"&status=${status}", "${before} ${status}", "DELETE", old, "")},
		{"that only the count shows", unsentValue, l(old+"&owner=${owner}", "${before}", "POST", "records/purge", `before: "${before}"`)},
		{"with no preview", unsentValue, lines(shows("${status}"), asks("b", "DELETE", "records", ""), "g -> b")},
		{"an audience", unsentValue, l("segments/${segment}", "${segment}", "POST", "campaigns/7/send", "")},
		{"a role that is only described", unsentValue, l("roles/${role}", "${owner} ${role}", "POST", "grants", `to: "${owner}"`)},
		{"sent", "", l(old, "${before}", "DELETE", old, "")},
		{"carried by the ids", "", l(old, "${before}", "POST", "records/delete", `these: "${nodes.a.body.ids}"`)},
		{"the size of a sample", "", l(old+"&limit=${limit}", "${before}", "DELETE", old, "")},
		{"one thing's status", "", lines(shows("${owner} ${status}"), asks("b", "DELETE", "records/${owner}", ""), "g -> b")},
		{"the span of a report", "", l("errors?since=${since}", "${owner} ${since}", "POST", "restarts", `of: "${owner}"`)},
	})
}

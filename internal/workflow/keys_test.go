package workflow_test

import "testing"

func keyedPost(id, key string) string {
	return id + ` node type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/` + id + `", businessKey: "` + key + `"}`
}

func TestCleanupAndWhatItUndoesShareNoKeyWithOtherRuns(t *testing.T) {
	l := func(lines ...string) []string {
		return append(lines, "hold node type: core.flow.wait, config: {duration: 2h}", "grant -> hold", "grant -> revoke")
	}
	checkLoads(t, payment+"\nfinally: [revoke]", []loadCase{
		{"cleanup", `a later run's "revoke" would send nothing`, l("grant post topic", keyedPost("revoke", "revoke-${topic}"))},
		{"what it undoes", `a later run's "grant" would send nothing`, l(keyedPost("grant", "grant-${topic}"), "revoke post topic")},
		{"keys of one run", "", l(keyedPost("grant", "grant-${run.id}"), keyedPost("revoke", "revoke-${run.id}"))},
	})
}

package e2e

import (
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

func TestADefinitionComputesTitleAndTags(t *testing.T) {
	const variables = `
variables: [{name: order, type: number, required: true}, {name: region, type: string}, {name: card, type: string, sensitive: true}]
nodes: [{id: one, type: core.noop}]
`
	admin := hosttest.Start(t, hosttest.WithWorkflows(t, "id: ship\ntitle: Ship order ${order}\ntags: ['order:${order}', 'region:${region}', parcels]"+variables)).Admin("acme")
	run := admin.CreateRun(hosttest.Object{"workflowId": "ship", "inputs": hosttest.Object{"order": 1042}, "tags": []string{"parcels", "rush"}})
	wantText(t, admin.Get(run.Path), "tags", `["parcels","rush","order:1042"]`)
	branchOf(admin, run, 0)
	for _, query := range []string{"q=SHIP+order+1042", "tag=order:1042"} {
		found := admin.Get("/admin/runs?" + query).At("runs").Items()
		if len(found) != 2 || found[0].Text("title") != "Ship order 1042" || found[1].Text("title") != "Ship order 1042" {
			t.Errorf("%s finds %s", query, found)
		}
	}
	mistaken := hosttest.WorkflowDir(t, "id: ship\ntitle: ${card}\ntags: ['${ordr}', '${nodes.one.x}', '${secrets.KEY}']"+variables)
	terminal{t: t}.start("workflows", "validate", mistaken).wantExit(1, "is sensitive", `"order"`, "as it starts", "a secret can be used only")
}

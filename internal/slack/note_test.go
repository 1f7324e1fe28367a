package slack_test

import (
	"net/http"
	"testing"

	"github.com/wophost/wophost/internal/slack/slacktest"
)

func TestANoteArrivesAsADirectMessage(t *testing.T) {
	o := startOffice(t, byRequestURL())
	o.admin.Do(http.MethodPut, "/admin/workflows/paid",
		"id: paid\nnodes: [{id: tell, type: wophost.notify, config: {to: requester, title: Chairs are paid, message: They come on Monday}}]",
		"Content-Type", "application/yaml")
	o.As("acme", "ana").CreateRun(object{"workflowId": "paid"}).Await("completed")
	o.slack.See(slacktest.DirectTo(ana), "Chairs are paid", "They come on Monday")
}

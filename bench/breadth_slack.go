package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
)

const (
	slackSecret    = "0123456789abcdef0123456789abcdef"
	slackTimestamp = "1700000000.000100"
)

// workspace stands in for Slack's Web API. It has a member for every id.
type workspace struct {
	*endpoint
	// buttons has, by member, the first button of the last message that they were sent.
	buttons sync.Map
}

func openWorkspace(r *receiver) *workspace {
	w := &workspace{}
	w.endpoint = r.open("", func(c *fasthttp.RequestCtx) {
		member := string(c.FormValue("channel"))
		if button := gjson.GetBytes(c.FormValue("blocks"), `#(type=="actions").elements.0`); button.Exists() {
			w.buttons.Store(member, button.Raw)
		}
		answer := fmt.Sprintf(`"channel":%q,"ts":%q`, member, slackTimestamp)
		switch _, method := splitEndpoint(c); strings.Trim(method, "/") {
		case "auth.test":
			// Each tenant has an app of its own.
			app := crc32.ChecksumIEEE(slices.Concat(c.FormValue("token"), c.Request.Header.Peek("Authorization")))
			answer = fmt.Sprintf(`"team":"Bench","team_id":"T0BENCH","user_id":"U%d","bot_id":"B%[1]d"`, app)
		case "apps.connections.open":
			answer = fmt.Sprintf(`"url":%q`, strings.Replace(r.origin, "https", "wss", 1)+"/nowhere")
		case "users.info":
			answer = fmt.Sprintf(`"user":{"id":%q,"team_id":"T0BENCH","is_email_confirmed":true}`, c.FormValue("user"))
		}
		c.Response.Header.Set("X-OAuth-Scopes", "chat:write,users:read,users:read.email")
		c.SuccessString("application/json", `{"ok":true,`+answer+`}`)
	})
	return w
}

func (f *fixture) slackToken() string { return "xoxb-" + f.name }

func (f *fixture) slackCredentials() string {
	return fmt.Sprintf(`{"botToken":%q,"signingSecret":%q}`, f.slackToken(), slackSecret)
}

// connected connects the tenant to Slack, and returns no id.
func (f *fixture) connected() string {
	f.put("/admin/slack", f.slackCredentials())
	return ""
}

func memberOf(approver string) string { return "U" + strings.ToUpper(approver[:12]) }

// newLinkable returns an approver in no group, since each message to Slack would hold up the next for a second.
func (f *fixture) newLinkable() string {
	approver := newName(f)
	f.connected()
	f.put("/admin/approvers/"+approver, "{}")
	return approver
}

func (f *fixture) newLinked() string {
	approver := f.newLinkable()
	f.put("/admin/slack/people/"+approver, `{"user":"`+memberOf(approver)+`"}`)
	return approver
}

func slackLink(f *fixture) call {
	approver := f.newLinkable()
	return on(fixed(approver), `{"user":"`+memberOf(approver)+`"}`)(f)
}

// slackClick approves a gate that shows the fixture's input.
func slackClick(f *fixture) call {
	approver := f.newLinked()
	f.check(f.define("clicked", "variables: [{name: data, type: object}]\n"+
		"nodes: [{id: gate, type: core.approvalGate, config: {artifactData: '${data}', approversList: ["+approver+"]}}]"))
	f.create(`{"workflowId":"clicked","inputs":` + f.inputs + `}`)
	member := memberOf(approver)
	button := gjson.Parse(f.awaitStored("a message in Slack", &f.workspace.buttons, member))
	body := url.Values{"payload": {fmt.Sprintf(`{"type":"block_actions","user":{"id":%q},"container":{"channel_id":%[1]q,"message_ts":%q},`+
		`"actions":[{"type":"button","block_id":"b","action_id":%q,"value":%q}]}`, member, slackTimestamp, button.Get("action_id").Str, button.Get("value").Str)}}.Encode()
	now := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, []byte(slackSecret))
	fmt.Fprintf(mac, "v0:%s:%s", now, body)
	return call{request: request{body: body, mediaType: "application/x-www-form-urlencoded", want: http.StatusOK, header: map[string]string{
		"X-Slack-Request-Timestamp": now, "X-Slack-Signature": fmt.Sprintf("v0=%x", mac.Sum(nil)),
	}}}
}
